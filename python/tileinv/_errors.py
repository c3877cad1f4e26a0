"""The exceptions, one for each exit status of the command."""

from numpy.linalg import LinAlgError


class Error(Exception):
    """The base of all of them, and an internal error."""


class InputError(Error, ValueError):
    """Bad usage or bad input."""


class ShapeError(InputError, LinAlgError):
    """Shapes that do not fit, for which numpy.linalg raises either base."""


class SingularError(Error, LinAlgError):
    """The matrix is singular to working precision, or the result failed its check."""


class ResourceError(Error, RuntimeError):
    """Not enough memory or disk, or an I/O or device error."""


class Cancelled(Error):
    """The progress callback returned False."""


class AccuracyWarning(RuntimeWarning):
    """The result passed its check, but with few sure digits or only by force."""


BY_STATUS = {1: Error, 2: InputError, 3: SingularError, 4: ResourceError, 75: Cancelled}
