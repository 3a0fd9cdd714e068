"""Makes the pages of the API reference, from the docstrings and the public headers."""

import re
import shutil
import subprocess
import textwrap
from pathlib import Path

PYTHON_MODULES = (
    "",
    ".io",
    ".ops",
    ".image",
    ".audio",
    ".text",
    ".torch",
    ".data",
    ".ray",
    ".errors",
)
DOXYGEN_SETTINGS = """
INPUT = headers
GENERATE_HTML = NO
GENERATE_LATEX = NO
GENERATE_XML = YES
XML_PROGRAMLISTING = NO
EXTRACT_ALL = YES
EXCLUDE_SYMBOLS = headrace::internal std
AUTOLINK_SUPPORT = NO
DISTRIBUTE_GROUP_DOC = YES
QUIET = YES
WARN_AS_ERROR = FAIL_ON_WARNINGS
"""


def directive(text: str) -> str:
    return f"```{{eval-rst}}\n{text}\n```\n"


def python_pages() -> dict[str, str]:
    modules = (f"headrace{suffix}" for suffix in PYTHON_MODULES)
    return {
        module: f"# Python: {module}\n\n{directive(f'.. automodule:: {module}')}"
        for module in modules
    }


def escaped(comment: str) -> str:
    """Keeps Doxygen from reading commands and HTML into plain text, outside `code`."""
    return re.sub(r"(`[^`]*`)|([<>@#\\])", lambda found: found[1] or f"\\{found[2]}", comment)


def for_doxygen(header: str) -> str:
    """Marks the comments that stand on a declaration, or after one, as its documentation."""

    def above(comment: re.Match[str]) -> str:
        text = textwrap.dedent(re.sub(r"^ *//", "", comment[0], flags=re.MULTILINE))
        parts = re.split(r"((?:^  .*\n)+)", text, flags=re.MULTILINE)  # Examples are indented.
        marked = (
            f"\\verbatim\n{textwrap.dedent(part)}\\endverbatim\n" if i % 2 else escaped(part)
            for i, part in enumerate(parts)
        )
        return textwrap.indent("".join(marked), "///", lambda line: True)

    header = re.sub(r"(?:^ *//.*\n)+(?= *[^\s#/}])", above, header, flags=re.MULTILINE)
    return re.sub(r"(?<=[;,]) +// (.*)", lambda comment: f" ///< {escaped(comment[1])}", header)


def cpp_pages(include: Path, work: Path) -> dict[str, str]:
    """Runs Doxygen in `work`, and gives a page for each header that declares something."""
    shutil.rmtree(work, ignore_errors=True)
    (work / "headers").mkdir(parents=True)
    pages = {}
    for header in sorted(include.glob("headrace/*.h")):
        opening, _, rest = header.read_text().partition("#pragma once")
        if "namespace" not in rest:
            continue
        (work / "headers" / header.name).write_text(for_doxygen(rest))
        purpose = re.sub(r"^// ?", "", opening, flags=re.MULTILINE).replace("<", "&lt;")
        listing = directive(f".. doxygenfile:: {header.name}")
        pages[f"cpp-{header.stem}"] = f"# C++: {header.name}\n\n{purpose}\n{listing}"
    subprocess.run(["doxygen", "-"], input=DOXYGEN_SETTINGS, text=True, cwd=work, check=True)
    return pages
