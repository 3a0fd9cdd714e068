import ast

import pytest


def signatures(text):
    """Names alone, since each release of nanobind may spell the types in its own way."""
    return sorted(
        (node.name, [each.arg for each in (*node.args.args, *node.args.kwonlyargs)])
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.FunctionDef) and (node.name == "__init__" or node.name[0] != "_")
    )


def test_the_stubs_are_those_of_the_bindings():
    pytest.importorskip("nanobind")
    import make_stubs

    assert signatures(make_stubs.STUBS.read_text()) == signatures(make_stubs.stubs()), "./run stubs"
