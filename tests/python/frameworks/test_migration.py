"""The programs in docs/migration.md."""

import json
import re
from pathlib import Path

import pytest

from support import run_program

PAGE = (Path(__file__).parents[3] / "docs/migration.md").read_text()
INTRODUCTION, *SECTIONS = PAGE.split("\n## ")


def programs(text):
    return re.findall(r"```python\n(.*?)```", text, re.DOTALL)


def result_of(program):
    source = programs(INTRODUCTION)[0] + program + "print(np.asarray(result).tolist())"
    return json.loads(run_program(source).splitlines()[-1])


@pytest.mark.parametrize("section", SECTIONS, ids=lambda text: text.splitlines()[0])
def test_both_programs_agree(section):
    before, after = programs(section)
    assert "headrace" not in before and "headrace" in after
    assert result_of(after) == pytest.approx(result_of(before), abs=0.01)
