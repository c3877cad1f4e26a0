"""Keeps the workers between calls, and out of forked children, which would not have their threads."""

import atexit
import os
from types import TracebackType

from . import _core
from ._errors import Error


class Runtime:
    """Each call runs inside this context."""

    def __init__(self) -> None:
        self._engine: _core.Engine | None = None
        self._calls: list[None] = []  # a counter that threads can change without a lock
        self._is_lost = False
        atexit.register(self._release_if_idle)
        os.register_at_fork(before=self._release_if_idle, after_in_child=self._note_if_inherited)

    def __enter__(self) -> None:
        if self._is_lost:
            raise Error("this process was forked during a call of tileinv, so it cannot make one: spawn it")
        self._calls.append(None)
        if self._engine is None:
            self._engine = _core.Engine()

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self._calls.pop()

    def _release_if_idle(self) -> None:
        if not self._calls:
            self._engine = None

    def _note_if_inherited(self) -> None:
        self._is_lost = self._engine is not None
        if self._engine is not None:
            _keep_for_ever(self._engine)


def _keep_for_ever(engine: _core.Engine) -> None:
    """Stopping it would wait for threads that the child does not have."""
    import ctypes

    ctypes.pythonapi.Py_IncRef(ctypes.py_object(engine))


RUNTIME = Runtime()
