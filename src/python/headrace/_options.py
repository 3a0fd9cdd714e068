import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Final

from . import _missing

AUTOTUNE: Final = -1
INFINITE_CARDINALITY: Final = -1
UNKNOWN_CARDINALITY: Final = -2


@dataclass(kw_only=True, slots=True)
class Options:
    """Settings for a whole pipeline, for `Dataset.with_options`. None leaves one as it is."""

    seed: int | None = None
    """The root of every shuffle and random number. Default: 0."""

    threads: int | None = None
    """The most pool threads that one iterator uses. Default: the usable cores."""

    memory_budget: int | None = None
    """The most bytes that one iterator reads ahead. Default: a quarter of the usable memory."""

    deterministic: bool | None = None
    """The default for the same argument of `map` and `interleave`. Default: True."""

    optimize: bool | None = None
    """Whether stages are fused. Default: True."""

    trace: str | os.PathLike[str] | None = None
    """A file for a timeline that Perfetto opens, or "" for none. Default: $HEADRACE_TRACE."""

    if not TYPE_CHECKING:  # A type checker would take any name for an option.

        def __getattr__(self, name: str) -> Any:
            raise _missing.error_for("Options", name, _missing.OF_OPTIONS)

        def __setattr__(self, name: str, value: Any) -> None:
            if name not in self.__slots__:
                raise _missing.error_for("Options", name, _missing.OF_OPTIONS)
            object.__setattr__(self, name, value)
