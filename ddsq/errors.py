"""Every error that ddsq raises on purpose. The message names the cause and, where there is one, the fix."""


class DdsqError(Exception):
    """The root: the command prints these without a traceback."""


class InputError(DdsqError, ValueError):
    """A file or value from the user cannot be used."""


class StoreError(DdsqError):
    """The store cannot be reached, read or written, or lacks what was asked for."""


class ModelError(DdsqError):
    """A model cannot be trained, loaded or applied."""


class QueueError(DdsqError):
    """Redis or a worker is missing, or the ledger refuses the request."""


class TestbedError(DdsqError):
    """The testbed is at fault, not the test: an endpoint is silent, full or set up wrongly."""


class UnknownParameterError(InputError):
    """A name is not among the declared parameters. As a flag of a command, it is wrong usage."""

    def __init__(self, name: str, message: str = "") -> None:
        super().__init__(message or name)
        self.name = name
