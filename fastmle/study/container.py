"""The file that holds a saved study or a checkpoint: a title, a line of JSON, arrays, and a checksum.

Nothing is compressed or referred to twice, so the memory that reading takes is in proportion to the file's size.
"""

import contextlib
import hashlib
import json
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from fastmle.codegen.files import atomic_file

VERSION = 1
_SHAPE, _CHECKSUM_BYTES = "$shape", 32


def resolved(path: Any) -> Path:
    """A path that names a regular file, or nothing yet."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"expected the path of a file, not {path!r}")
    found = Path(path).expanduser().resolve()
    if found.exists() and not found.is_file():
        raise ValueError(f"{path} is not a regular file; give the path of one")
    return found


def write(path: Path, kind: str, document: Any) -> None:
    """`document` holds JSON values and arrays."""
    arrays: list[np.ndarray] = []

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: plain(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [plain(each) for each in value]
        if isinstance(value, np.ndarray) or (isinstance(value, float) and not math.isfinite(value)):
            arrays.append(np.asarray(value))
            return {_SHAPE: arrays[-1].shape}
        return value

    text = f"fastmle {kind} {VERSION}\n{json.dumps(plain(document), allow_nan=False)}"
    header = f"{text}{' ' * (-(len(text) + 1) % 8)}\n".encode()  # padded, so that the arrays are aligned
    checksum = hashlib.sha256(header)
    with atomic_file(path) as file:
        file.write(header)
        for array in arrays:
            for part in [array] if array.flags.c_contiguous else array:
                content = np.ascontiguousarray(part, "<f8").ravel().data
                checksum.update(content)
                file.write(content)
        file.write(checksum.digest())


def read(path: Path, kind: str) -> Any:
    """The document. Its arrays are read-only."""
    with path.open("rb") as file:
        title = file.readline(64)
        _check_title(path, kind, title)
        text = file.readline()
        rest = memoryview(file.read())
    data, used = rest[:-_CHECKSUM_BYTES], 0

    def with_arrays(value: dict[str, Any]) -> Any:
        nonlocal used
        if _SHAPE not in value:
            return value
        shape = value[_SHAPE]
        require(len(shape) <= 4 and all(type(each) is int and 0 <= each <= len(rest) for each in shape), "a shape")
        array = np.frombuffer(data, "<f8", math.prod(shape), used).reshape(shape)
        used += array.nbytes
        return array if shape else float(array)

    with checking(path):
        checksum = hashlib.sha256(title + text)
        checksum.update(data)
        require(checksum.digest() == rest[-_CHECKSUM_BYTES:], "its checksum")
        document = json.loads(text, object_hook=with_arrays)
        require(used == len(data), "its length")
    return document


def _check_title(path: Path, kind: str, title: bytes) -> None:
    prefix = f"fastmle {kind} ".encode()
    version = title.removeprefix(prefix).strip()
    if not (title.startswith(prefix) and version.isdigit()):
        hint = "; to use a checkpoint, pass it to simulate" if title.startswith(b"fastmle checkpoint ") else ""
        raise ValueError(f"{path} is not a fastmle {kind}, or is damaged{hint}")
    if int(version) != VERSION:
        raise ValueError(f"{path} has format version {int(version)}, and this fastmle reads {VERSION}; upgrade fastmle")


def require(condition: Any, part: str) -> None:
    if not condition:
        raise ValueError(f"{part} is wrong")


@contextlib.contextmanager
def checking(path: Path) -> Iterator[None]:
    """Whatever a malformed document makes go wrong is reported as damage, without its control characters."""
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
        raise ValueError(f"{path} is damaged: {ascii(str(error)[:200])[1:-1]}") from None
