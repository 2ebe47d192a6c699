"""A line on a terminal that says what is being done, and for how long.

It needs no escape sequence, so it serves any terminal, and nothing is left to undo after Ctrl-C.
"""

import os
import sys
import threading
import time
from typing import Self

# Redrawing seldom leaves the cores to the work, which is often being timed.
_REDRAW_SECONDS = 1
_USUAL_COLUMNS = 80


class StatusLine:
    def __init__(self, activity: str) -> None:
        self._activity, self._detail, self._width = activity, "", 0
        self._start = time.monotonic()
        self._lock, self._ended = threading.Lock(), threading.Event()
        self._clock = threading.Thread(target=self._keep_time, daemon=True)

    def __enter__(self) -> Self:
        self._draw()
        self._clock.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._ended.set()
        self._clock.join()
        self.clear()

    def show(self, detail: str) -> None:
        self._detail = f": {detail}" if detail else ""
        self._draw()

    def clear(self) -> None:
        """Until the next redraw."""
        self._write("")

    def _keep_time(self) -> None:
        while not self._ended.wait(_REDRAW_SECONDS):
            self._draw()

    def _draw(self) -> None:
        seconds = int(time.monotonic() - self._start)
        self._write(f"{self._activity}{self._detail}..." + (f" {seconds} s" if seconds else ""))

    def _write(self, text: str) -> None:
        # A line that wrapped could not be drawn over.
        text = text[: _columns() - 1]
        with self._lock:
            # With the cursor back at the start, a library's warning overwrites the line.
            print(text.ljust(self._width), end="\r", file=sys.stderr, flush=True)
            self._width = len(text)


def _columns() -> int:
    try:
        return os.get_terminal_size(sys.stderr.fileno()).columns or _USUAL_COLUMNS
    except OSError:
        return _USUAL_COLUMNS
