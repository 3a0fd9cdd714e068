"""The manual's links, commands and CMake. frameworks/test_snippets.py runs its Python."""

import os
import re
import subprocess

import pytest

from manual import PAGES, ROOT, TUTORIALS, all_snippets


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout


@pytest.mark.parametrize("page", PAGES + TUTORIALS, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\((.*?)\)", prose(ROOT / "README.md"), re.MULTILINE)
    assert {ROOT / path for path in listed} == {*PAGES, *TUTORIALS} - {ROOT / "README.md"}


def test_commands_and_options_exist():
    text = "".join(page.read_text() for page in PAGES)
    commands = set(re.findall(r"^  ([\w-]+)", output_of(ROOT / "run", "help"), re.MULTILINE))
    assert set(re.findall(r"\./run (\w[\w-]*)", text)) <= commands
    options = re.findall(r"(?:option|set)\((HEADRACE_\w+) ", (ROOT / "CMakeLists.txt").read_text())
    assert set(re.findall(r"-D(HEADRACE_\w+)", text)) <= set(options)


def test_the_programs_flags_exist():
    if "HEADRACE_PROGRAM" not in os.environ:
        pytest.skip("the headrace program was not built")
    uses = [
        use
        for _, code in all_snippets("sh")
        for use in re.findall(r"^\S*headrace (\w+)(.*)", code, re.MULTILINE)
    ]
    uses.append(("train", prose(ROOT / "docs/trainer.md")))
    assert len(uses) > 1
    for command, flags in uses:
        known = re.findall(r"--\w+", output_of(os.environ["HEADRACE_PROGRAM"], command, "--help"))
        assert set(re.findall(r"--\w+", flags)) <= set(known), command


def test_the_cmake_is_that_of_the_tested_projects():
    tested = "".join(path.read_text() for path in ROOT.glob("tests/install/*/CMakeLists.txt"))
    lines = {line for _, code in all_snippets("cmake") for line in code.splitlines()}
    assert lines and lines <= set(tested.splitlines())
