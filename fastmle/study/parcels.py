"""Tasks for other processes. A task names its large parts, and carries those that its worker may not have yet.

This needs nothing of an executor but `submit`, and holds when workers come and go.
"""

import collections
import hashlib
import io
import pickle
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import cloudpickle

from fastmle.models.model import Model, Sampler
from fastmle.models.sources import Generated
from fastmle.study.fingerprints import build
from fastmle.study.job import Job
from fastmle.study.tasks import Outcome, Task, run_task

_MOST_HELD = 64  # parts, on either side
_SMALL_BYTES = 2**12  # a smaller part is always sent, which costs less than a worker's asking for it

_held: collections.OrderedDict[bytes, Any] = collections.OrderedDict()
_lock = threading.Lock()


class Parcel(NamedTuple):
    """A pickle, and the pickles of all the parts that it names, by their hashes."""

    content: bytes
    parts: dict[bytes, bytes]


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, name: Callable[[Any], bytes | None]) -> None:
        self._name = name
        super().__init__(file)

    def persistent_id(self, value: Any) -> bytes | None:
        return self._name(value)


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, part: Callable[[bytes], Any]) -> None:
        self._part = part
        super().__init__(file)

    def persistent_load(self, key: bytes) -> Any:
        return self._part(key)


def _is_part(value: Any) -> bool:
    return isinstance(value, Job | Model | Generated) or (isinstance(value, Sampler) and value.table is not None)


class Packer:
    def __init__(self) -> None:
        # An entry holds its part, so that no other object can take the id.
        self._packed: collections.OrderedDict[int, tuple[Any, bytes, Parcel]] = collections.OrderedDict()
        self._sent: collections.Counter[bytes] = collections.Counter()

    def pack(self, whole: Any) -> Parcel:
        parts: dict[bytes, bytes] = {}

        def name(value: Any) -> bytes | None:
            if value is whole or not _is_part(value):
                return None
            key, parcel = self._part(value)
            parts.update(parcel.parts | {key: parcel.content})
            return key

        _Pickler(file := io.BytesIO(), name).dump(whole)
        return Parcel(file.getvalue(), parts)

    def _part(self, value: Any) -> tuple[bytes, Parcel]:
        if id(value) not in self._packed:
            parcel = self.pack(value)
            self._packed[id(value)] = value, hashlib.sha256(parcel.content).digest(), parcel
        return _recall(self._packed, id(value))[1:]

    def lightened(self, parcel: Parcel, workers: int) -> Parcel:
        """Without the parts that have been sent as often as there are workers."""
        parts = {
            key: each for key, each in parcel.parts.items() if len(each) < _SMALL_BYTES or self._sent[key] < workers
        }
        self._sent.update(parts.keys())
        return Parcel(parcel.content, parts)


def _recall(recent: collections.OrderedDict[Any, Any], key: Any) -> Any:
    recent.move_to_end(key)
    if len(recent) > _MOST_HELD:
        recent.popitem(last=False)
    return recent[key]


class _MissingPart(Exception):
    pass


def run_parcel(sender: str, parcel: Parcel) -> Outcome | None:
    """On a worker. None asks for the task again, with all its parts."""
    if sender != build():
        raise RuntimeError(f"a worker has fastmle {build()}, and the study {sender}; install one version and restart")

    def part(key: bytes) -> Any:
        if key not in _held:
            if key not in parcel.parts:
                raise _MissingPart
            _held[key] = unpack(parcel.parts[key])
        return _recall(_held, key)

    def unpack(content: bytes) -> Any:
        return _Unpickler(io.BytesIO(content), part).load()

    try:
        with _lock:
            task: Task = unpack(parcel.content)
    except _MissingPart:
        return None
    return run_task(task)
