"""Errors that the user can correct."""


class InputError(ValueError):
    """An argument or its data cannot be used. The message gives the cause."""


class NotStartedError(InputError):
    """A file holds no chain yet, as when its writer has only just created it."""


def describe_error(error: Exception) -> str:
    """Return a one-line message for the user, without an errno prefix."""
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror.lower()}"
    if isinstance(error, MemoryError):
        return f"out of memory: {error}"
    if isinstance(error, InputError | OSError | ImportError):
        return str(error)
    return f"{type(error).__name__}: {error}"
