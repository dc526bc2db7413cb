"""Runs a kernel on plain arrays, with a block that holds only the fields given."""

import numpy as np

from fastmle.codegen import native
from fastmle.codegen.emit import module
from fastmle.kernels import layout
from fastmle.models.workspace import aligned, padded


def on_boundary(values):
    """A flat copy that vectors can be read from, padded with its last value."""
    values = np.ravel(values)
    copy = aligned(padded(values.size)).view(values.dtype)
    copy[: values.size], copy[values.size :] = values, values[-1]
    return copy


def run(kernel, split=False, argument=0, **fields):
    block = np.zeros(len(layout.FIELDS), np.int64)
    for name, value in fields.items():
        word = value.ctypes.data if isinstance(value, np.ndarray) else value
        (block.view(float) if name in layout.FLOATS else block)[layout.FIELDS.index(name)] = word
    native.entry(kernel, split)(block.ctypes.data, argument)
    return dict(zip(layout.FIELDS, block.tolist(), strict=True))


def from_lines(lines, imports=""):
    return native.generated(module(lines, imports))


def elementwise(lines, outputs, *inputs, split=False):
    """Runs lines that read `b.theta[row]` and `b.unit[row]`, and set `b.work[j * b.rows + row]` for each output j."""
    inputs = np.broadcast_arrays(*(np.asarray(each, float) for each in inputs))
    arrays = dict(zip(("theta", "unit"), map(on_boundary, inputs), strict=False))
    size = arrays["theta"].size
    work = aligned(outputs * size)
    run(from_lines(lines), split, rows=size if split else size // layout.LANES, work=work, **arrays)
    return work.reshape(outputs, size)[:, : inputs[0].size]
