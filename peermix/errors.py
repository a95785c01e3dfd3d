"""The failures that peermix explains in one message, with no traceback."""


class PeermixError(Exception):
    """Something went wrong, and the message says what."""


class InputError(PeermixError):
    """A spec, file or option is at fault. The message names the key or the file."""


def describe(error: BaseException) -> str:
    return str(error) if isinstance(error, PeermixError) else f"{type(error).__name__}: {error}"
