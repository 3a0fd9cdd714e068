"""Decides when a loader on AUTOTUNE needs more workers. It has no clock."""

_BATCHES_PER_WORKER = 2
_TOLERATED_WAIT = 0.02  # As a share of the loop's time.


class Pace:
    """Judges the loop's waits over a few batches from each worker, once those have started."""

    def __init__(self) -> None:
        self._restart(settling=True)

    def _restart(self, *, settling: bool) -> None:
        self._is_settling = settling
        self._batches = 0
        self._waited = 0.0
        self._since: float | None = None

    def needs_more(self, asked: float, given: float, workers: int) -> bool:
        """The loop asked for a batch at one time, and was given it at another."""
        if self._since is None:
            self._since = asked
        self._batches += 1
        self._waited += given - asked
        if self._batches < workers * (1 if self._is_settling else _BATCHES_PER_WORKER):
            return False
        is_short = not self._is_settling and self._waited > _TOLERATED_WAIT * (given - self._since)
        self._restart(settling=is_short)
        return is_short
