"""What a caller can attach to a load or a run: a signal, a profile, and a thread of its own."""

import math
import numbers
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, TypeVar

from sprat import _core
from sprat._errors import refusal

if TYPE_CHECKING:
    from sprat._records import TimedStep

Result = TypeVar("Result")

_LONGEST_TIMEOUT = 1e9  # Thirty years, whose nanoseconds still fit in 64 bits.


class Signal:
    """Ends a load, save or run early. It serves one call at a time.

    Args:
        timeout: seconds that each call may take, from its start.
    """

    __slots__ = ("_native",)

    def __init__(self, timeout: float | None = None) -> None:
        self._native = _core.Signal()
        if timeout is None:
            return
        if not (isinstance(timeout, numbers.Real) and timeout > 0):
            raise refusal("invalid_argument", f"timeout is {timeout!r}; give seconds above 0")
        self._native.set_timeout(math.ceil(min(timeout, _LONGEST_TIMEOUT) * 1e9))

    def abort(self) -> None:
        """Ends the call that uses it, and every later one until `reset`. Safe from any thread."""
        self._native.abort()

    def reset(self) -> None:
        """Lets later calls run again."""
        self._native.reset()


class Profile:
    """Where the time of the last call that it was given to went. It serves one call at a time."""

    __slots__ = ("_native",)

    def __init__(self) -> None:
        self._native = _core.Profile()

    @property
    def phases(self) -> dict[str, float]:
        """The seconds that each phase of a load took."""
        return self._native.records()["phases"]

    @property
    def steps(self) -> list["TimedStep"]:
        """The steps of a run, each with its `kernel`, `nodes`, `backend`, `seconds` and `flops`."""
        return self._native.records()["steps"]


def begin(signal: Signal | None = None, profile: Profile | None = None) -> _core.Call:
    """Claims both, until the call's `end`."""
    for name, given, kind in (("signal", signal, Signal), ("profile", profile, Profile)):
        if given is not None and not isinstance(given, kind):
            raise refusal("invalid_argument", f"{name} is {given!r}; give a sprat.{kind.__name__}")
    return _core.Call(signal._native if signal else None, profile._native if profile else None)


def finish(call: _core.Call, work: Callable[[_core.Call], Result]) -> Result:
    try:
        return work(call)
    finally:
        call.end()


class _CallFuture(Future[Result]):
    """It is running from the start, so `cancel` returns False; but it aborts the call."""

    def __init__(self, call: _core.Call) -> None:
        super().__init__()
        self._call = call
        self.set_running_or_notify_cancel()

    def cancel(self) -> bool:
        self._call.cancel()
        return super().cancel()


_unfinished: "weakref.WeakSet[Future[Any]]" = weakref.WeakSet()


def _cancel_unfinished() -> None:
    for future in list(_unfinished):
        future.cancel()


# Python joins threads before it runs `atexit`, so this is what its own executors use too.
threading._register_atexit(_cancel_unfinished)  # type: ignore[attr-defined]


def finish_later(call: _core.Call, work: Callable[[_core.Call], Result]) -> Future[Result]:
    future: Future[Result] = _CallFuture(call)
    _unfinished.add(future)

    def serve() -> None:
        try:
            result = finish(call, work)
        except BaseException as error:  # noqa: BLE001 (it is the future's to raise)
            future.set_exception(error)
        else:
            future.set_result(result)

    threading.Thread(target=serve, name="sprat").start()
    return future
