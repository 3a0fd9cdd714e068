"""What a function's code reads, imports and changes, as far as its instructions show."""

import contextlib
import dis
import functools
import importlib.util
import itertools
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

_MUTATORS = {"add", "append", "appendleft", "clear", "discard", "extend", "insert", "pop"}
_MUTATORS |= {"popleft", "remove", "setdefault", "update"}
_LOADS = {"LOAD_ATTR", "LOAD_DEREF", "LOAD_GLOBAL", "LOAD_NAME"}
_STORES = {"STORE_ATTR", "STORE_DEREF", "STORE_GLOBAL"}


class Change(NamedTuple):
    """`name = x`, `name[key] += x`, `name.append(x)` or the like."""

    name: str
    is_attribute: bool
    key: str | None = None  # If only one entry of a dict changes.


def codes_in(code: types.CodeType) -> Iterator[types.CodeType]:
    """`code`, and that of each function or comprehension within it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from codes_in(constant)


def names_in(code: types.CodeType) -> set[str]:
    """The globals, attributes and modules that `code` names."""
    return {name for inner in codes_in(code) for name in inner.co_names}


def strings_in(code: types.CodeType) -> set[str]:
    return {each for inner in codes_in(code) for each in inner.co_consts if isinstance(each, str)}


def variables_of(function: types.FunctionType) -> dict[str, Any]:
    """The globals and the variables of enclosing functions that `function` uses."""
    code = function.__code__
    variables = {
        step.argval: function.__globals__.get(step.argval)
        for inner in codes_in(code)
        for step in _steps(inner)
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")
    }
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # The variable has not been assigned yet.
            variables[name] = cell.cell_contents
    return variables


def imports_of(function: types.FunctionType) -> Iterator[str]:
    """The full names of the modules that statements within `function` may import."""
    for code in codes_in(function.__code__):
        steps = _steps(code)
        for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname == "IMPORT_NAME" and isinstance(level.argval, int):
                with contextlib.suppress(ImportError):
                    package = function.__globals__.get("__package__")
                    module = importlib.util.resolve_name("." * level.argval + step.argval, package)
                    yield module
                    yield from (f"{module}.{member}" for member in members.argval or ())


@functools.lru_cache(1024)
def changes_by(outermost: types.CodeType) -> frozenset[Change]:
    changes = set()
    for code in codes_in(outermost):
        steps = _steps(code)
        for step, second, third in itertools.zip_longest(steps, steps[1:], steps[2:]):
            whole = Change(step.argval, step.opname.endswith("_ATTR"))
            if step.opname in _STORES or (step.opname in _LOADS and _calls_mutator(second)):
                changes.add(whole)
            elif step.opname in _LOADS and _stores_item(second, third):
                is_literal = second.opname == "LOAD_CONST" and isinstance(second.argval, str)
                changes.add(whole._replace(key=second.argval) if is_literal else whole)
    return frozenset(changes)


def _steps(code: types.CodeType) -> list[dis.Instruction]:
    return [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]


def _calls_mutator(step: dis.Instruction | None) -> bool:
    return bool(step and step.opname in ("LOAD_ATTR", "LOAD_METHOD") and step.argval in _MUTATORS)


def _stores_item(key: dis.Instruction | None, then: dis.Instruction | None) -> bool:
    """Whether the steps after a container's own are `[key] = x` or `[key] += x`."""
    # Since Python 3.13 one step may load two values, and then neither is a key of this container.
    if key is None or then is None or key.opname.count("LOAD_") != 1:
        return False
    return then.opname in ("STORE_SUBSCR", "DUP_TOP_TWO") or (then.opname, then.arg) == ("COPY", 2)
