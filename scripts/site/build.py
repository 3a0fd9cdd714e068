"""Builds the manual as a site with Sphinx, in the folder `site` of the folder that is named.

The Markdown is written to be read in the repository, so this first makes a copy that suits Sphinx.
Any warning, such as one for a broken link, fails the build.
"""

import os
import re
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from sphinx.cmd import build

import reference

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
PICTURES = ".png", ".svg"
LANGUAGES = {".cc": "cpp", ".h": "cpp", ".json": "json", ".py": "python", ".sh": "bash"}


def contents(entries: Iterable[str], caption: str = "") -> str:
    """Puts pages in the sidebar."""
    options = f":caption: {caption}\n" if caption else ""
    return "\n".join(["\n```{toctree}", f":hidden:\n{options}", *entries, "```\n"])


def sidebar(readme: str) -> str:
    """Each table of the README's section "Manual" is a group, named by its first heading."""
    groups = []
    for table in re.findall(r"(?:^\|.*\n)+", readme.partition("## Manual")[2], re.MULTILINE):
        links = re.findall(r"^\| \[(.*?)\]\((.*?)\)", table, re.MULTILINE)
        caption = table.split("|")[1].strip()
        groups.append(contents((f"{title} <{page}>" for title, page in links), caption))
    return "".join(groups)


class Pages:
    """The copy that Sphinx reads."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def write(self, name: Path | str, text: str) -> None:
        (file := self._folder / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)

    def copy(self, page: Path, ending: str = "") -> None:
        def relink(link: re.Match[str]) -> str:
            target = self._folder / self._name_for((page.parent / link[1]).resolve())
            start = self._folder / page.parent.relative_to(ROOT)
            return f"]({os.path.relpath(target, start)}"

        text = re.sub(r"\]\((?!https:)([\w./-]+)(?=[#)])", relink, page.read_text())
        self.write(self._name_for(page), text + ending)

    def _name_for(self, file: Path) -> Path:
        """The name of `file` in the copy. Source code gets a page that shows it."""
        name = file.relative_to(ROOT)
        if file.suffix == ".md":
            return Path("index.md") if name == Path("README.md") else name
        if file.suffix in PICTURES:
            (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, self._folder / name)
            return name
        if file.is_dir():
            files = (each for each in sorted(file.rglob("*")) if each.suffix in LANGUAGES)
            pages = {each.relative_to(file): self._name_for(each) for each in files}
            body = "".join(f"- [`{shown}`](/{page})\n" for shown, page in pages.items())
        else:
            body = f"````{LANGUAGES.get(file.suffix, 'text')}\n{file.read_text()}````\n"
        page = Path("source", f"{name}.md")
        self.write(page, f"---\norphan: true\nnosearch: true\n---\n# {name}\n\n{body}")
        return page


def main() -> int:
    work = Path(sys.argv[1]).resolve()
    for folder in "pages", "site":
        shutil.rmtree(work / folder, ignore_errors=True)
    pages = Pages(work / "pages")
    generated = reference.python_pages() | reference.cpp_pages(ROOT / "include", work / "doxygen")
    for name, text in generated.items():
        pages.write(f"docs/reference/{name}.md", text)
    endings = {
        ROOT / "README.md": sidebar((ROOT / "README.md").read_text()),
        ROOT / "docs/reference.md": "\n## On this site\n\n```{toctree}\n:maxdepth: 1\n\n"
        + "".join(f"reference/{name}\n" for name in generated)
        + "```\n",
    }
    for page in *ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"):
        pages.copy(page, endings.get(page, ""))
    options = ["--quiet", "--fail-on-warning", "--jobs=auto", f"--conf-dir={HERE}"]
    options.append(f"--define=breathe_projects.headrace={work / 'doxygen/xml'}")
    status = build.main([*options, str(work / "pages"), str(work / "site")])
    print(f"The site starts at {work / 'site/index.html'}")
    return status


if __name__ == "__main__":
    sys.exit(main())
