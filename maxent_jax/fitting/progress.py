"""Progress bars."""

import sys
import threading
import time
from typing import Any, Self

PATIENCE_SECONDS = 1.0


class Progress:
    """A bar that appears only once work has proved long, and only on a terminal or in a notebook."""

    def __init__(self, total: int, unit: str = "fit") -> None:
        self._total, self._unit, self._done = total, unit, 0.0
        self._is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self._began, self._lock = time.monotonic(), threading.Lock()
        self._bar: Any = None

    def __call__(self, count: float) -> None:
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
