"""What the calls that made a dataset tell of it, beyond what the engine can see."""

from typing import Any

from . import _named_files
from ._digests import DIALECT, digest
from ._recipes import Pipeline, Recipe, Recorded, upstream


def function_digests(
    dataset: Pipeline, cache: bytes, *, with_files: bool
) -> list[tuple[str, str, str]]:
    """For a cache file: a name, a dialect and a digest for each stage that runs Python."""
    found = []
    for recipe in _recipes_of(upstream(dataset)):
        if parts := _python_parts(recipe):
            name = recipe.function.__name__
            if isinstance(own := getattr(parts[0], "__name__", None), str):
                name += f"({own})"
            hashed = digest(parts, lasting=True)
            if with_files:
                is_arrow = recipe.function.__name__ == "from_arrow"
                hashed += _named_files.digest(parts, cache=cache, with_folders=is_arrow)
            found.append((name, DIALECT, hashed.hex()))
    return found


def likeness(dataset: Pipeline) -> int:
    """Equal for datasets that were derived from one shuffle by equal calls."""
    calls = [
        (recipe.function.__name__, recipe.arguments_with(lambda _: None))
        for recipe in _recipes_of(upstream(dataset, _is_first_shuffle))
    ]
    return int.from_bytes(digest(calls, lasting=False)[:8], "little")


def _is_first_shuffle(dataset: Any) -> bool:
    return bool(dataset._native.has_history) and not any(
        earlier._native.has_history for earlier in dataset._inputs
    )


def _recipes_of(datasets: list[Pipeline]) -> list[Recipe]:
    return [dataset._recipe for dataset in datasets if dataset._recipe is not None]


def _python_parts(recipe: Recipe) -> list[Any]:
    """The arguments that decide the output, and that the engine cannot see into."""
    given = [*recipe.args, *(value for _, value in sorted(recipe.keywords.items()))]
    match recipe.function.__name__:
        case "from_indexable":
            return given[:1]
        case "from_generator":
            return [given[0], given[3]]
        case "scan":
            return sorted(given[1:], key=callable, reverse=True)
        case "range":
            return []
    return [part for part in given if callable(part) and not isinstance(part, Recorded)]
