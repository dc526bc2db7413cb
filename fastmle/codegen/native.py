"""Kernels as machine code: compiled by Numba once, cached on disk, and afterwards loaded without Numba.

Numba's own cache misses edits in other files, and is not safe under concurrent writers. Here an entry is named by
a hash of all the source that it was built from, carries a checksum, and appears by an atomic rename.
"""

import contextlib
import ctypes
import functools
import hashlib
import importlib
import importlib.metadata
import logging
import os
import re
import sys
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite.binding as llvm
import numpy as np
import platformdirs

from fastmle.codegen.files import write_atomically

_ROOT = Path(__file__).parents[2]
_STAMPS = {path: path.stat().st_mtime_ns for path in (_ROOT / "fastmle").rglob("*.py")}
_IMPORT = re.compile(r"^from (fastmle[\w.]*) import (\w*)", re.MULTILINE)
_DEFINITION = re.compile(r"^(define .*) \{$", re.MULTILINE)
# Numba's calling convention: places for a result and an exception, then the block and the argument.
_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)
_UNUSED, _first_byte = ctypes.create_string_buffer(16), ctypes.c_char.from_buffer
_lock = threading.Lock()
if sys.platform != "win32":
    # A child forked while another thread compiles would inherit the lock held, and LLVM half changed.
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


class Kernel(NamedTuple):
    """A function `name` of a module of this package, or of generated source."""

    name: str
    module: str = ""
    source: str = ""


def builtin(path: str) -> Kernel:
    """A kernel of `fastmle.kernels`, as "module.function"."""
    module, name = path.split(".")
    return Kernel(name, f"fastmle.kernels.{module}")


def generated(source: str) -> Kernel:
    return Kernel("generated", source=source)


def cache_folder() -> Path:
    return Path(os.environ.get("FASTMLE_CACHE_DIR") or platformdirs.user_cache_dir("fastmle"))


@functools.cache
def address(kernel: Kernel, split: bool) -> int:
    """Where the kernel's code for a layout lies in this process."""
    text = kernel.source or _module_source(kernel.module)
    recipe = f"{kernel.name} {split} {_platform()} {_digest(text)} {_digest(_module_source(__name__))}"
    symbol = f"{kernel.name}_{hashlib.sha256(recipe.encode()).hexdigest()[:32]}"
    path = cache_folder() / f"{symbol}.o"
    with _lock:
        if not _engine().get_function_address(symbol):
            machine_code = _read(path) or _compile(kernel, split, symbol, path)
            _engine().add_object_file(llvm.ObjectFileRef.from_data(machine_code))
            _engine().finalize_object()
        return _engine().get_function_address(symbol)


@functools.cache
def entry(kernel: Kernel, split: bool) -> Callable[[int, int], Any]:
    """The kernel as a function of a block's address and an argument. It runs without the GIL."""
    return functools.partial(_SIGNATURE(address(kernel, split)), *[ctypes.addressof(_UNUSED)] * 2)


def address_of(array: np.ndarray) -> int:
    """Through the buffer where it can be, which takes a third of the time."""
    try:
        return ctypes.addressof(_first_byte(array))  # type: ignore[arg-type]
    except (TypeError, ValueError):  # read-only, strided or empty
        return array.ctypes.data


def optimised_module(kernel: Kernel, split: bool, symbol: str) -> llvm.ModuleRef:
    """Numba's code for the kernel and all that it calls, with the kernel alone visible, as `symbol`."""
    from fastmle.kernels.memory import kernel_signature

    if kernel.source:
        namespace: dict[str, Any] = {"__name__": "fastmle_generated"}
        exec(compile(kernel.source, cache_folder() / f"{symbol}.py", "exec"), namespace)
    else:
        namespace = vars(importlib.import_module(kernel.module))
    function, signature = namespace[kernel.name], kernel_signature(split)
    function.compile(signature)
    # Only with a frame pointer does LLVM align the stack, so that a spilt vector lies in one cache line.
    module = llvm.parse_assembly(_DEFINITION.sub(r'\1 "frame-pointer"="all" {', function.inspect_llvm(signature)))
    for value in (*module.functions, *module.global_variables):
        if value.name == function.overloads[signature].fndesc.mangled_name:
            value.name, value.linkage = symbol, "external"
        elif not value.is_declaration:
            value.linkage = "internal"
    passes = llvm.create_pass_builder(target_machine(), llvm.create_pipeline_tuning_options(speed_level=3))
    passes.getModulePassManager().run(module, passes)
    for value in (*module.functions, *module.global_variables):
        if value.is_declaration and not value.name.startswith("llvm."):
            raise RuntimeError(f"the kernel {kernel.name} needs {value.name}; kernels may not raise or allocate")
    return module


@functools.cache
def target_machine() -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    name, features = _processor()
    # The small code model is 3% faster, but needs llvmlite's own memory manager, which aborts on some objects.
    return llvm.Target.from_default_triple().create_target_machine(name, features, opt=3, jit=True)


def _compile(kernel: Kernel, split: bool, symbol: str, path: Path) -> bytes:
    _announce()
    machine_code = target_machine().emit_object(optimised_module(kernel, split, symbol))
    _require_unchanged(_STAMPS)
    # Without a writable cache the code still runs, and is compiled again by the next process.
    with contextlib.suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(path, hashlib.sha256(machine_code).digest() + machine_code)
        if kernel.source:
            write_atomically(path.with_suffix(".py"), kernel.source.encode())
    return machine_code


def _read(path: Path) -> bytes | None:
    with contextlib.suppress(OSError):
        content = path.read_bytes()
        if hashlib.sha256(content[32:]).digest() == content[:32]:
            return content[32:]
    return None


@functools.cache
def _announce() -> None:
    logging.getLogger("fastmle").warning("fastmle: compiling kernels, once; they are kept in %s", cache_folder())


@functools.cache
def _engine() -> llvm.ExecutionEngine:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())


@functools.cache
def _processor() -> tuple[str, str]:
    """As Numba chooses it. LLVM calls a processor newer than itself generic, but still knows its features."""
    asked = os.environ.get("NUMBA_CPU_NAME")
    features = "" if asked == "generic" else llvm.get_host_cpu_features().flatten()
    return asked or llvm.get_host_cpu_name(), os.environ.get("NUMBA_CPU_FEATURES", features)


@functools.cache
def _platform() -> str:
    return f"{importlib.metadata.version('numba')} {llvm.get_default_triple()} {_processor()}"


@functools.cache
def _module_source(name: str) -> str:
    path = _ROOT.joinpath(*name.split(".")).with_suffix(".py")
    _require_unchanged([path])
    return path.read_text("utf-8") if path.is_file() else ""


def _require_unchanged(paths: Iterable[Path]) -> None:
    """Kernels are read on first use, and new ones must never meet the layout that this process already holds."""
    if any(path in _STAMPS and (not path.exists() or path.stat().st_mtime_ns != _STAMPS[path]) for path in paths):
        raise RuntimeError("fastmle's files have changed since it was imported; restart Python")


@functools.cache
def _digest(source: str) -> str:
    """Of the source and, in turn, of each of this package's modules that it imports."""
    imported = [
        _module_source(module) or _module_source(f"{module}.{name}") for module, name in _IMPORT.findall(source)
    ]
    return hashlib.sha256(" ".join([source, *map(_digest, imported)]).encode()).hexdigest()
