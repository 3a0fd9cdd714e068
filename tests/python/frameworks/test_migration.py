"""The programs in docs/migration.md."""

import json

import pytest

from manual import ROOT, snippets
from support import run_program

PAGE = (ROOT / "docs/migration.md").read_text()
INTRODUCTION, *SECTIONS = [part for part in PAGE.split("\n## ") if "```python" in part]


def result_of(program):
    source = snippets(INTRODUCTION, "python")[0] + program + "print(np.asarray(result).tolist())"
    return json.loads(run_program(source).splitlines()[-1])


@pytest.mark.parametrize("section", SECTIONS, ids=lambda text: text.splitlines()[0])
def test_both_programs_agree(section):
    before, after = snippets(section, "python")
    assert "headrace" not in before and "headrace" in after
    assert result_of(after) == pytest.approx(result_of(before), abs=0.01)
