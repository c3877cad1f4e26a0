"""Inverts dense matrices far larger than GPU memory, and checks every answer."""

import importlib
from typing import TYPE_CHECKING, Any

from ._errors import AccuracyWarning, Cancelled, Error, InputError, ResourceError, SingularError

if TYPE_CHECKING:
    from ._call import Report
    from ._linalg import (
        Factorization,
        cholesky,
        factor,
        generate,
        inv,
        inv_diagonal,
        load,
        matmul,
        plan,
        slogdet,
        solve,
        verify,
    )

__all__ = [
    "AccuracyWarning",
    "Cancelled",
    "Error",
    "Factorization",
    "InputError",
    "Report",
    "ResourceError",
    "SingularError",
    "cholesky",
    "factor",
    "generate",
    "inv",
    "inv_diagonal",
    "load",
    "matmul",
    "plan",
    "slogdet",
    "solve",
    "verify",
]


def __getattr__(name: str) -> Any:
    """The library, with those that it links to, is loaded on first use."""
    if name == "__version__":
        return importlib.import_module("._core", __name__).version
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module("._linalg", __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
