"""Warnings and progress bars."""

import sys
import threading
import time
import warnings
from pathlib import Path
from typing import Any, Self

PATIENCE_SECONDS = 1.0
_PACKAGE = str(Path(__file__).parent.parent)


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the caller's own line, however deep in the package this is."""
    frame, level = sys._getframe(), 1
    while frame.f_back and (
        frame.f_code.co_filename.startswith(_PACKAGE) or frame.f_globals["__name__"] == "functools"
    ):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


class Progress:
    """A bar that appears only once work has proved long, and only on a terminal or in a notebook."""

    def __init__(self, total: int, unit: str = "fit") -> None:
        self._total, self._unit, self._done = total, unit, 0
        self._is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self._began, self._lock = time.monotonic(), threading.Lock()
        self._bar: Any = None

    def __call__(self, count: int) -> None:
        with self._lock:
            self._done += count
            if self._bar is not None:
                self._bar.update(count)
            elif (
                self._is_watched and time.monotonic() - self._began > PATIENCE_SECONDS and self._done < self._total / 2
            ):
                from tqdm import tqdm

                self._bar = tqdm(total=self._total, initial=self._done, unit=self._unit, leave=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
