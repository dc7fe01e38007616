"""Exceptions cannot pass through native code. One in a callback waits until its thread is back in Python."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

Result = TypeVar("Result")

_waiting: dict[int, BaseException] = {}  # by thread


def unless_failed(work: Callable[[], Result], otherwise: Result) -> Result:
    """After a failure nothing more is tried, so that the native loop soon ends."""
    thread = threading.get_ident()
    if thread not in _waiting:
        try:
            return work()
        except BaseException as failure:
            _waiting[thread] = failure
    return otherwise


def checked(result: Result, *_: Any) -> Result:
    """The result of a native call, unless a callback failed in it. It serves as a ctypes `errcheck`."""
    if _waiting and threading.get_ident() in _waiting:
        raise _waiting.pop(threading.get_ident())
    return result
