"""What Headrace raises. An exception from your own function arrives as itself."""

__all__ = [
    "CancelledError",
    "DataLossError",
    "Error",
    "FailedPreconditionError",
    "InvalidArgumentError",
    "NotFoundError",
    "OutOfRangeError",
    "PermissionDeniedError",
    "PipelineWarning",
    "ResourceExhaustedError",
    "UnavailableError",
    "WorkerError",
]


class Error(Exception):
    """The base of Headrace's errors."""

    stage: str | None = None
    """The stage that failed, such as "batch(32)"."""

    file: str | None = None
    """The file that the element came from."""

    index: int | None = None
    """The line of `file` from 1 if it is text, and otherwise the record or the element from 0."""


class InvalidArgumentError(Error, ValueError):
    """A value, shape or setting is wrong."""


class NotFoundError(Error):
    """A file, folder or field does not exist."""


class PermissionDeniedError(Error):
    """A file exists but may not be read."""


class DataLossError(Error):
    """A file or checkpoint is damaged or cut short."""


class ResourceExhaustedError(Error):
    """Memory ran out, or a stated limit was passed."""


class FailedPreconditionError(Error):
    """The call makes no sense in the present state."""


class UnavailableError(Error):
    """A device or the system cannot do what was asked."""


class WorkerError(UnavailableError, RuntimeError):
    """A worker process has died, or has not answered in time."""


class CancelledError(Error):
    """What was being waited for has been closed."""


class OutOfRangeError(Error):
    """A closed queue has run out."""


class PipelineWarning(UserWarning):
    """The pipeline works, but probably not as was meant."""
