"""The devices that this process has open."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from sprat import _core

if TYPE_CHECKING:
    from sprat._core import DeviceCounters


@contextlib.contextmanager
def keep_warm() -> Iterator[None]:
    """Keeps devices open between models, for all threads, until the `with` block ends.

    Otherwise a device closes with the last model that uses it, and the next load opens it again.
    """
    scope = _core.KeepWarm()
    try:
        yield
    finally:
        scope.end()


def device_counters() -> dict[str, "DeviceCounters"]:
    """How often each configuration of a back end has been opened, reused and closed."""
    return _core.device_counters()
