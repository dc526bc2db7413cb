"""A pool of a Dask client's workers, or of any `concurrent.futures.Executor`'s."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from fastmle.models import arguments
from fastmle.study.fingerprints import build
from fastmle.study.parcels import Packer, Parcel, run_parcel
from fastmle.study.tasks import Outcome, Task

_MOST_TASKS_A_SECOND = 100  # so that a large cluster does not wait for its scheduler


class Remote:
    """The executor stays the user's to shut down."""

    def __init__(self, executor: Any, size: int | None) -> None:
        self._client = executor if hasattr(executor, "get_executor") else None
        self._executor = executor if self._client is None else executor.get_executor(pure=False)
        self._counts = size is None and self._client is not None
        self._size = size or getattr(executor, "_max_workers", None) or arguments.workers(None)
        self._count_due = 0.0
        self._packer = Packer()
        self._futures: set[Future[Any]] = set()

    @property
    def size(self) -> int:
        # A cluster's workers may arrive late, from a batch queue.
        if self._counts and time.monotonic() >= self._count_due:
            self._size = max(1, sum(self._client.nthreads().values()))  # type: ignore[union-attr]
            self._count_due = time.monotonic() + 1
        return self._size

    @property
    def task_seconds(self) -> float:
        return max(0.4, self._size / _MOST_TASKS_A_SECOND)

    def submit(self, task: Task) -> Callable[[], Outcome]:
        def send(parcel: Parcel) -> Future[Any]:
            self._futures.add(future := self._executor.submit(run_parcel, build(), parcel))
            return future

        def receive(future: Future[Any]) -> Any:
            outcome = future.result()
            self._futures.remove(future)
            return outcome

        whole = self._packer.pack(task)
        first = send(self._packer.lightened(whole, self._size))
        return lambda: receive(first) or receive(send(whole))

    def close(self, finished: bool) -> None:
        for future in self._futures:
            future.cancel()
