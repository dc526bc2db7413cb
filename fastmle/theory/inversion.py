"""Quantile tables for sampling a continuous law by inversion, built from its log-density alone.

`kernels.panels` resolves the density into polynomial panels, which give its distribution function. Each row that
`kernels.inversion` then writes interpolates the quantile function on one short range of v = min(u, 1 - u), and is
checked against the panels. `invert` defines the format.

A `density` is the address of a kernel that, given a law's address, replaces each value in plane x with its log-density.
"""

import collections
import ctypes
import functools
import itertools
import math
import weakref
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import polynomial

from fastmle.codegen import native
from fastmle.kernels import table_layout as words
from fastmle.kernels.layout import FIELDS, LANES
from fastmle.kernels.table_layout import MISSING_MASS, OCTAVES, SIDE_ROWS, SMALLEST_V, SPLITS, STEPS
from fastmle.theory.mass import MASS_TOLERANCE, PEAKS, LogDensity, check_mass, evaluate

_ROOMS = (words.LEAST_ROOM, 2**16, 2**19)  # panels; each side may have a quarter as many rows
_USUAL_ROWS = 2 * SIDE_ROWS + 128  # set aside for each law of a batch
_MISS_RATE = 2.0**-6  # at most this share of brief tables meet a draw that they lack
# Floats: the least room's scratch space, which is also enough for a batch's tables.
_BUFFER = sum(words.SCRATCH) * (words.LEAST_ROOM + words.SPARE_PANELS) + LANES
_idle_buffers: collections.deque[memoryview] = collections.deque(maxlen=8)
_X, _ROWS = FIELDS.index("x"), FIELDS.index("rows")
_CALLBACK = ctypes.CFUNCTYPE(
    ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.POINTER(ctypes.c_int64), ctypes.c_int64
)
_BUILD = native.builtin("inversion.build")
_PARTS = {
    words.PEAKS: PEAKS,
    words.RESOLVE: native.builtin("panels.resolve"),
    words.INTEGRATE: native.builtin("inversion.integrate"),
    words.INTERPOLATE: native.builtin("inversion.interpolate"),
}
KERNELS = (_BUILD, *_PARTS.values())


@functools.cache
def _constants() -> np.ndarray:
    nodes = np.linspace(-1, 1, STEPS + 1)
    to_integral = polynomial.polyint(np.linalg.inv(polynomial.polyvander(nodes, STEPS)), lbnd=-1, scl=0.5)
    # Two seventh differences bound the integral's error: one alone can vanish by chance at a kink.
    errors = np.diff(np.eye(STEPS + 1), 7, axis=0) / 64
    # Rows interpolate at the zeros of the Chebyshev polynomial T8, so their error peaks at its extrema.
    row_nodes, checks = -np.cos(np.pi * (np.arange(8) + 0.5) / 8), -np.cos(np.pi * np.arange(9) / 8)
    vectors = [
        (nodes + 1) / 2,
        (polynomial.polyvander(nodes, STEPS + 1) @ to_integral)[-1],
        *errors,
        np.append(row_nodes + 1, row_nodes + 3),
        checks,
        *to_integral.T,
        *np.linalg.inv(polynomial.polyvander(row_nodes, 7)).T,
    ]
    return np.array([np.resize(each, LANES) for each in vectors])


def _dyadic_edges(pieces: int, fine_to: int, reach: int) -> np.ndarray:
    """Edges out to ±2^reach: `pieces` panels from 0 to 2 and in each doubling up to 2^fine_to, then one in each."""
    steps = np.arange(pieces) / pieces
    fine = np.outer(2.0 ** np.arange(1, fine_to), 1 + steps).ravel()
    right = np.concatenate([2 * steps, fine, 2.0 ** np.arange(fine_to, reach + 1)])
    return np.concatenate([-right[:0:-1], right])


_QUICK_EDGES = _dyadic_edges(8, 6, 80)  # reaches far enough for Cauchy tails
_THOROUGH_EDGES = _dyadic_edges(128, 10, 1000)


class Tables(NamedTuple):
    """Law i has the rows from bounds[i] to bounds[i + 1]."""

    rows: np.ndarray
    bounds: np.ndarray


def ordinary_tables(density: int, laws: np.ndarray, draws: float = math.inf) -> Tables:
    """What `compiled_table` gives for each row of `laws`; but no rows for one that needs a search or a refusal.

    The tables leave out tails that so many `draws` will seldom reach. See `Model.brief_samplers`.
    """
    octaves = math.ceil(min(math.log2(draws / _MISS_RATE), OCTAVES))
    rows, reports = _build(density, laws, _QUICK_EDGES, 1 - MISSING_MASS, _ROOMS[0], octaves)
    return Tables(rows, np.append(0, reports[:, words.ROWS].cumsum()).astype(np.intp))


def compiled_table(density: int, law: np.ndarray) -> np.ndarray:
    """The quantile table, of shape (rows, 8), of a law on the real line.

    Its error in u is below 1e-10, and below 1e-6 of min(u, 1 - u), as far as the density's own rounding and a few
    ulps of y allow. Raises NotNormalised unless the mass is within 1e-6 of 1, and ValueError if no table will do.
    """
    for edges, least_mass in ((_QUICK_EDGES, 1 - MISSING_MASS), (_THOROUGH_EDGES, 1 - MASS_TOLERANCE)):
        for room in _ROOMS:
            rows, (report,) = _build(density, law[None], edges, least_mass, room)
            if not report[words.CRAMPED]:
                break
        mass, resolved, reaches_tails = report[[words.MASS, words.RESOLVED, words.REACHES_TAILS]]
        if not resolved or (mass >= least_mass and reaches_tails):
            break
    check_mass(mass, MASS_TOLERANCE if resolved else 0.1)
    if resolved and not reaches_tails:
        raise ValueError("the density's tails reach beyond 1e300 and cannot be sampled: model the logarithm instead")
    if not report[words.ROWS]:
        raise ValueError(
            "the density is too rough or noisy to sample accurately: write the log-density in a form that rounds less"
        )
    return rows[: int(report[words.ROWS])].copy()


def inversion_table(log_density: LogDensity) -> np.ndarray:
    """As `compiled_table`, with the kernels calling back to a function of arrays."""
    errors: list[Exception] = []

    @_CALLBACK
    def density(_result: int, _exception: int, block: Any, _law: int) -> int:
        y = np.frombuffer((ctypes.c_double * (LANES * block[_ROWS])).from_address(block[_X]))
        try:
            with np.errstate(all="ignore"):
                y[:] = evaluate(log_density, y)
        except Exception as error:
            errors.append(error)
            y[:] = np.nan
        return 0

    # An interrupt raised inside a callback would be lost, and only the main thread gets one.
    with ThreadPoolExecutor(1) as pool:
        table = pool.submit(lambda: compiled_table(ctypes.cast(density, ctypes.c_void_p).value or 0, np.zeros(1)))
    if errors:
        raise errors[0]
    return table.result()


def _build(
    density: int, laws: np.ndarray, edges: np.ndarray, least_mass: float, room: int, octaves: int = OCTAVES
) -> tuple[np.ndarray, np.ndarray]:
    """The tables end to end, and a report on each law. The room decides whether a table is built, never its values."""
    laws, reports = np.ascontiguousarray(laws, float), np.zeros((len(laws), words.REPORT_WIDTH))
    reports[:, words.LEAST_MASS], reports[:, words.MOST_MASS] = least_mass, 1 + MASS_TOLERANCE
    rows = _memory(8 * (_USUAL_ROWS * (len(laws) - 1) + room // 2)).reshape(-1, 8)
    lengths = [each * (room + words.SPARE_PANELS) for each in words.SCRATCH]
    scratch = _memory(sum(lengths) + LANES)
    on_boundary = scratch.ctypes.data + -scratch.ctypes.data % (8 * LANES)
    record, block = np.zeros(words.RECORD_WORDS, np.int64), np.zeros(len(FIELDS), np.int64)
    record[words.EDGES :] = [on_boundary + 8 * each for each in itertools.accumulate(lengths[:-1], initial=0)]
    given = {slot: native.address(kernel, False) for slot, kernel in _PARTS.items()} | {
        words.DENSITY: density,
        words.CONSTANTS: _constants().ctypes.data,
        words.LAWS: laws.ctypes.data,
        words.LAW_WIDTH: laws.shape[1],
        words.LAW_COUNT: len(laws),
        words.REPORTS: reports.ctypes.data,
        words.FIRST_EDGES: edges.ctypes.data,
        words.FIRST_PANELS: len(edges) - 1,
        words.PANEL_ROOM: room,
        words.ROW_ROOM: room // 4,
        words.FIRST_OCTAVE: OCTAVES - octaves,
        words.TABLE: rows.ctypes.data,
        words.TABLES_END: rows.ctypes.data + rows.nbytes,
    }
    record[list(given)], block[_X] = list(given.values()), record[words.LOGS]
    native.entry(_BUILD, False)(block.ctypes.data, record.ctypes.data)
    return rows, reports


def _memory(floats: int) -> np.ndarray:
    """Reused once its last view is gone: faulting in fresh pages takes half as long as building tables in them."""
    if floats > _BUFFER:
        return np.empty(floats)
    try:
        buffer = _idle_buffers.pop()
    except IndexError:
        buffer = np.empty(_BUFFER).data
    # Its base is no array, so views of it refer to it and keep it alive.
    memory = np.frombuffer(buffer, count=floats)
    weakref.finalize(memory, _idle_buffers.append, buffer)
    return memory


def invert(table: np.ndarray, u: np.ndarray | float, first: np.ndarray | int = 0) -> np.ndarray:
    """The quantiles at u, each in [2^-53, 1 - 2^-53], read as the sampling kernel reads them.

    The side of 1/2, the exponent and the top mantissa bits of v = min(u, 1 - u) pick a row, which holds a polynomial
    in the position t in [-1, 1) within it. A row that starts with NaN holds instead the index of its eight children.
    Where several tables lie end to end, `first` gives the row at which each u's own begins.
    """
    u, first = np.broadcast_arrays(u, first)
    flat, first = u.ravel(), first.ravel()
    v = np.minimum(np.minimum(flat, 1 - flat), np.nextafter(0.5, 0))  # 1/2 itself lies just past the last row
    if not (v >= SMALLEST_V).all():
        raise ValueError("u must lie between 2^-53 and 1 - 2^-53")
    mantissa, exponent = np.frexp(v)
    within, split = np.modf((2 * mantissa - 1) * SPLITS)
    row = first + (flat > 0.5) * SIDE_ROWS + (exponent + 52) * SPLITS + split.astype(np.intp)
    while (parents := np.isnan(table[row, 0])).any():
        within[parents], child = np.modf(within[parents] * SPLITS)
        row[parents] = first[parents] + table[row[parents], 1] + child
    return polynomial.polyval(2 * within - 1, table[row].T, tensor=False).reshape(u.shape)
