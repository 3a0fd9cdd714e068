"""The methods of Iterator that are plainer in Python. They use what `Dataset._open` has noted."""

import base64
import binascii
from collections.abc import Mapping
from typing import Any

from .errors import DataLossError, InvalidArgumentError


def state_of(checkpoint: bytes, steps: int | None) -> dict[str, Any]:
    """Text and numbers alone, which JSON, Orbax and a cautious `torch.load` all take."""
    return {
        "checkpoint": base64.b64encode(checkpoint).decode(),
        "steps": -1 if steps is None else steps,
    }


def steps_of(iterator: Any) -> int | None:
    """How many elements of the epoch it has given, unless it began at a bare checkpoint."""
    return None if iterator._start is None else int(iterator._start + iterator._steps)


def iterator_state(iterator: Any) -> dict[str, Any]:
    return state_of(iterator.save(), steps_of(iterator))


def load_iterator_state(iterator: Any, state: Any, trusted: bool) -> None:
    states = state if isinstance(state, list | tuple) else [state]
    if not states or not all(isinstance(each, Mapping) and "checkpoint" in each for each in states):
        raise InvalidArgumentError("load_state_dict: this is not a state from state_dict()")
    try:
        checkpoints = [base64.b64decode(each["checkpoint"], validate=True) for each in states]
    except binascii.Error:
        raise DataLossError("load_state_dict: the state is damaged") from None
    with iterator._dataset._open(checkpoints, None, iterator._convert, trusted) as other:
        steps = int(states[0].get("steps", -1))
        other._start = steps - other._steps if steps >= 0 and len(states) == 1 else None
        iterator._trade_with(other)
        own = dict(vars(iterator))
        vars(iterator).update(vars(other))
        vars(other).update(own)  # The old pass needs its callbacks until it is closed.


def left_after(iterator: Any, steps: int | None) -> int:
    count = len(iterator._dataset)
    if steps is None:
        raise TypeError("this iterator began at a checkpoint, which does not say how much is left")
    return max(count - steps, 0)


def elements_left(iterator: Any) -> int:
    return left_after(iterator, steps_of(iterator))
