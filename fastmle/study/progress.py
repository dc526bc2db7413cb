"""Progress reports."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

_QUIET_SECONDS = 1.0


@contextlib.contextmanager
def reporter(progress: Any, total: int) -> Iterator[Callable[[int], None]]:
    """Gives a function of the replicates done. By default a long run on a terminal or notebook gets a bar."""
    if callable(progress):
        yield lambda done: progress(done, total)
    elif progress or (progress is None and (_on_terminal() or "ipykernel" in sys.modules)):
        from tqdm.auto import tqdm

        with tqdm(
            total=total, unit=" replicates", unit_scale=True, leave=False, delay=_QUIET_SECONDS * (not progress)
        ) as bar:
            yield lambda done: bar.update(done - bar.n)
    else:
        yield lambda done: None


def _on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()
