"""Sphinx's settings."""

import re
from typing import Any

from sphinx.application import Sphinx

import headrace

project = "Headrace"
release = headrace.__version__
extensions = ["breathe", "myst_parser", "sphinx.ext.autodoc", "sphinx_copybutton"]
default_role = "literal"  # Docstrings put code in single backticks.
myst_heading_anchors = 4

html_theme = "furo"
html_title = f"Headrace {release}"
html_show_copyright = False
html_copy_source = False
html_static_path = ["style.css"]
html_css_files = ["style.css"]

add_module_names = False
autodoc_default_options = {
    "members": True,
    "undoc-members": True,
    "inherited-members": "BaseException,Generic,Thread,tuple",  # From every base but these.
}
autodoc_mock_imports = ["ray", "torch", "torchvision"]
maximum_signature_line_length = 80
toc_object_entries_show_parents = "hide"

breathe_default_project = "headrace"
breathe_default_members = "members", "undoc-members"
breathe_show_include = False
breathe_domain_by_extension = {"h": "cpp"}
suppress_warnings = ["duplicate_declaration.cpp"]  # Each header opens the same namespace.


def mark_examples(*arguments: Any) -> None:
    """Shows each indented paragraph of a docstring as it is written."""
    lines: list[str] = arguments[-1]
    lines[:] = re.sub(r"(?<=\n\n)((?:    .*\n+)+)", r"::\n\n\1", "\n".join([*lines, ""])).split(
        "\n"
    )


def is_repeated(app: Sphinx, kind: str, name: str, *_: Any) -> bool | None:
    """Leaves out the names that headrace.data only takes from headrace."""
    in_data = app.env.docname.endswith("headrace.data") and kind == "module"
    return True if in_data and name in headrace.__all__ else None


def setup(app: Sphinx) -> None:
    app.connect("autodoc-process-docstring", mark_examples)
    app.connect("autodoc-skip-member", is_repeated)
