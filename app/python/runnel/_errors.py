class Error(RuntimeError):
    """Something failed. The message is the one that the command line gives."""

    __module__ = "runnel"


class InputError(Error, ValueError):
    """The model, an array or a setting is wrong or unsupported."""

    __module__ = "runnel"


class RunnelWarning(UserWarning):
    """The result is right, but may be slower or other than you expect."""

    __module__ = "runnel"
