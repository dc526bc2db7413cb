"""Hashes that tell whether two processes would compute the same thing. Unlike pickles, they are repeatable."""

import copyreg
import dis
import functools
import hashlib
import importlib.metadata
import pickle
import random
import site
import sys
import sysconfig
import types
from pathlib import Path
from typing import Any

import numpy as np

from fastmle.models.distribution import Distribution
from fastmle.models.family import Family

_PACKAGE = Path(__file__).parents[1]
_PLAIN = bool | int | float | complex | str | bytes | np.generic | None
_GLOBAL_READS = ("LOAD_GLOBAL", "LOAD_NAME")
# A frozen SciPy law holds NumPy's global generator, which differs in each process and is not used.
_RANDOM = np.random.RandomState | np.random.Generator | random.Random


@functools.cache
def build() -> str:
    """This fastmle: its version, and a hash of its source."""
    source = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py"))))
    return f"{importlib.metadata.version('fastmle')}+{source.hexdigest()[:12]}"


def fingerprint(value: Any) -> str:
    """Of a value; for a function, of its code and of the values and functions that it reads, in turn."""
    seen: dict[int, tuple[Any, bytes]] = {}

    def visit(each: Any) -> bytes:
        if isinstance(each, _PLAIN):
            return hashlib.sha256(repr(each).encode()).digest()
        if id(each) not in seen:
            seen[id(each)] = each, b"itself"
            parts = [type(each).__name__.encode(), *map(visit, _parts(each))]
            seen[id(each)] = each, hashlib.sha256(b"".join(parts)).digest()
        return seen[id(each)][1]

    return visit(value).hex()


def _parts(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return [type(value), *value]
    if isinstance(value, dict | types.MappingProxyType):
        return [type(value), *value.items()]
    if isinstance(value, set | frozenset):
        return sorted(map(fingerprint, value))
    if type(value) is np.ndarray and not value.dtype.hasobject:
        return [value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).digest()]
    if isinstance(value, Family):
        return [value.fingerprint]
    if isinstance(value, Distribution):
        return [value.family, value.point]
    if isinstance(value, types.CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, types.FunctionType):
        return _function_parts(value)
    if isinstance(value, types.MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, types.ModuleType):
        return [value.__name__]
    if isinstance(value, type):
        return _class_parts(value)
    if isinstance(value, property):
        return [value.fget]
    for wrapped in ("py_func", "__wrapped__"):  # Numba's and the standard library's decorators
        if _is_library_class(type(value)) and hasattr(value, wrapped):
            return [getattr(value, wrapped)]
    return [] if isinstance(value, _RANDOM) else _state(value)


def _state(value: Any) -> list[Any]:
    try:
        reducer = copyreg.dispatch_table.get(type(value))
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
    except (TypeError, ValueError, RuntimeError, pickle.PicklingError):  # a lock, a file or a pointer
        return []
    return [reduced] if isinstance(reduced, str) else [*reduced[:3], *(list(each or ()) for each in reduced[3:5])]


def _function_parts(function: types.FunctionType) -> list[Any]:
    held = [each.cell_contents for each in function.__closure__ or () if each != types.CellType()]
    if _installed(function.__code__.co_filename):
        # A library's closure may hold the user's function or numbers, beside caches of its own.
        given = [each for each in held if callable(each) or isinstance(each, _PLAIN | tuple | np.ndarray)]
        return [function.__module__, function.__code__, given]
    uses = _uses(function.__code__)
    names = {name for _, name in uses}
    read = _read(function.__globals__, {name for operation, name in uses if operation in _GLOBAL_READS})
    # What it may read from the user's own modules, as `helpers.noise`.
    modules = [each for each in (*held, *read.values()) if isinstance(each, types.ModuleType)]
    attributes = [_read(vars(each), names) for each in modules if not _installed(getattr(each, "__file__", None))]
    return [function.__code__, function.__defaults__, function.__kwdefaults__, held, read, attributes]


def _is_library_class(kind: type) -> bool:
    return kind.__module__ != "__main__" and _installed(getattr(sys.modules.get(kind.__module__), "__file__", None))


def _class_parts(kind: type) -> list[Any]:
    if _is_library_class(kind):
        return [kind.__module__, kind.__qualname__]
    own = {name: each for name, each in vars(kind).items() if callable(each) or not name.startswith("__")}
    return [kind.__bases__, own]


def _uses(code: types.CodeType) -> set[tuple[str, str]]:
    """Each operation on a global's or an attribute's name, here and in inner functions."""
    own = {(each.opname, each.argval) for each in dis.get_instructions(code) if each.opcode in dis.hasname}
    return own.union(*(_uses(each) for each in code.co_consts if isinstance(each, types.CodeType)))


def _read(namespace: dict[str, Any], names: set[str]) -> dict[str, Any]:
    return {name: namespace[name] for name in sorted(names) if name in namespace}


@functools.cache
def _installed(file: str | None) -> bool:
    """Whether code is a library's, whose globals are not followed."""
    folders = [str(_PACKAGE), sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return file is None or file.startswith("<frozen") or any(map(Path(file).is_relative_to, folders))
