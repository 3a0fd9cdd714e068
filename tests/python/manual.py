"""The pages of the manual."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
TUTORIALS = sorted(ROOT.glob("docs/tutorials/*.md"))  # They are run whole, by tutorials.py.


def snippets(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def all_snippets(language):
    return [(page, code) for page in PAGES for code in snippets(page.read_text(), language)]
