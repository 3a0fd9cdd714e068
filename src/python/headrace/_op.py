from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from . import _core
from ._options import Options
from ._recipes import Recorded, recorded


class Applicable(Recorded):
    def __call__(self, value: Any, seed: int = 0) -> Any:
        """Applies it to one array or element, for trying it out. Each `seed` gives another draw."""
        from ._dataset import Dataset  # That module stands on this one.

        once = Dataset.from_tensors(value).map(self).with_options(Options(seed=seed))
        return once.get_single_element()


class Op(Applicable):
    """A native operation for `Dataset.map`. It runs without the GIL."""

    def __init__(self, native: _core.Op) -> None:
        """Not for users: see `hr.ops`, `hr.audio`, `hr.image`, `hr.io` and `hr.text`."""
        self._native = native

    @recorded
    def on(
        self,
        field: str | int,
        *,
        boxes: str | int | None = None,
        masks: str | int | Sequence[str | int] | None = None,
        labels: str | int | Sequence[str | int] | None = None,
        keypoints: str | int | Sequence[str | int] | None = None,
    ) -> Op:
        """Applies it to one field of a dict or tuple. Chain calls to go deeper.

        The other fields that are named follow the image, with the same random draw.
        """
        return Op(
            self._native.on(field, boxes=boxes, masks=masks, labels=labels, keypoints=keypoints)
        )

    def __repr__(self) -> str:
        return repr(self._native)
