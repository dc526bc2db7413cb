"""Quantile tables for sampling a continuous law by inversion, built from its log-density alone.

The density is first resolved into polynomial panels, which give its distribution function. Each row of the table
then interpolates the quantile function on one short range of v = min(u, 1 - u), and is checked against the panels.
`invert` defines the format.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import polynomial

from fastmle.theory.mass import MASS_TOLERANCE, LogDensity, check_mass, evaluate, gaps_beside_peaks

SPLIT_BITS = 3
_SPLITS = 2**SPLIT_BITS  # rows for each power of two in v
_SIDE_ROWS = 52 * _SPLITS
_CHILDREN = 8
_SMALLEST_V = 2.0**-53
_MAX_PANELS = 2**19
_MAX_ROWS = 2**17  # on each side
_MAX_PIECES = 32  # into which one round cuts a panel
_PEAK_ROUNDS = 24  # enough to narrow a search by 2^120
_MISSING_MASS = 1e-10  # a larger shortfall prompts a search for more

# Panels have dyadic ends and nine equally spaced nodes. Every node is then an exact float, so that a peak only
# 1e5 floats wide is integrated as accurately as any other.
_STEPS = 8
_NODES = np.linspace(-1, 1, _STEPS + 1)
_FRACTIONS = (_NODES + 1) / 2
_TO_INTEGRAL = polynomial.polyint(np.linalg.inv(polynomial.polyvander(_NODES, _STEPS)), lbnd=-1, scl=0.5)
_TO_NODE_INTEGRALS = polynomial.polyvander(_NODES, _STEPS + 1) @ _TO_INTEGRAL
# The integral, then two seventh differences that bound its error: one alone can vanish by chance at a kink.
_TO_MASS_AND_ERRORS = np.vstack([_TO_NODE_INTEGRALS[-1], np.diff(np.eye(_STEPS + 1), 7, axis=0) / 64])

# Rows interpolate at the zeros of the Chebyshev polynomial T8, so their error peaks at its extrema.
_ROW_NODES = -np.cos(np.pi * (np.arange(8) + 0.5) / 8)
_ROW_CHECKS = -np.cos(np.pi * np.arange(9) / 8)
_TO_COEFFICIENTS = np.linalg.inv(polynomial.polyvander(_ROW_NODES, 7)).T.copy()
_TO_CHECKS = polynomial.polyvander(_ROW_CHECKS, 7).T.copy()
_ROW_RADII = np.repeat(2.0 ** np.arange(-53, -1), _SPLITS) / (2 * _SPLITS)
_ROW_CENTRES = _ROW_RADII * np.tile(2 * (_SPLITS + np.arange(_SPLITS)) + 1, 52)


def _dyadic_edges(pieces: int, fine_to: int, reach: int) -> np.ndarray:
    """Edges out to ±2^reach: `pieces` panels from 0 to 2 and in each doubling up to 2^fine_to, then one in each."""
    steps = np.arange(pieces) / pieces
    fine = np.outer(2.0 ** np.arange(1, fine_to), 1 + steps).ravel()
    right = np.concatenate([2 * steps, fine, 2.0 ** np.arange(fine_to, reach + 1)])
    return np.concatenate([-right[:0:-1], right])


_QUICK_EDGES = _dyadic_edges(8, 6, 80)  # reaches far enough for Cauchy tails
_THOROUGH_EDGES = _dyadic_edges(128, 10, 1000)


class _Panels(NamedTuple):
    edges: np.ndarray
    density: np.ndarray  # [panel, node], scaled to integrate to 1
    mass: float  # before scaling
    resolved: bool

    def reach_the_tails(self) -> bool:
        ends = -self.edges[0] * self.density[0, 0] + self.edges[-1] * self.density[-1, -1]
        return bool(ends < _tolerance(_SMALLEST_V))


def inversion_table(log_density: LogDensity) -> np.ndarray:
    """The quantile table, of shape (rows, 8), of a law on the real line.

    Its error in u is below 1e-10, and below 1e-6 of min(u, 1 - u), as far as the density's own rounding and a few
    ulps of y allow. Raises NotNormalised unless the mass is within 1e-6 of 1, and ValueError if no table will do.
    """
    with np.errstate(all="ignore"):
        panels = _resolve(log_density, _QUICK_EDGES)
        if panels.resolved and not (panels.mass > 1 - _MISSING_MASS and panels.reach_the_tails()):
            panels = _resolve(log_density, _THOROUGH_EDGES)
        check_mass(panels.mass, MASS_TOLERANCE if panels.resolved else 0.1)
        if not panels.resolved:
            raise _too_rough()
        if not panels.reach_the_tails():
            raise ValueError(
                "the density's tails reach beyond 1e300 and cannot be sampled: model the logarithm instead"
            )
        lower = _side_rows(_LowerHalf(panels.edges, panels.density))
        upper = -_side_rows(_LowerHalf(-panels.edges[::-1], panels.density[::-1, ::-1]))
    # Both sides' top rows come first, then the lower side's children, then the upper side's.
    lower[np.isnan(lower[:, 0]), 1] += _SIDE_ROWS
    parents = np.isnan(upper[:, 0])
    upper[parents, 1] = len(lower) - upper[parents, 1]
    return np.concatenate([lower[:_SIDE_ROWS], upper[:_SIDE_ROWS], lower[_SIDE_ROWS:], upper[_SIDE_ROWS:]])


def invert(table: np.ndarray, u: np.ndarray | float) -> np.ndarray:
    """The quantiles at u, each in [2^-53, 1 - 2^-53], read as the sampling kernel reads them.

    The side of 1/2, the exponent and the top mantissa bits of v = min(u, 1 - u) pick a row, which holds a polynomial
    in the position t in [-1, 1) within it. A row that starts with NaN holds instead the index of its eight children.
    """
    flat = np.ravel(u)
    v = np.minimum(np.minimum(flat, 1 - flat), np.nextafter(0.5, 0))  # 1/2 itself lies just past the last row
    if not (v >= _SMALLEST_V).all():
        raise ValueError("u must lie between 2^-53 and 1 - 2^-53")
    mantissa, exponent = np.frexp(v)
    within, split = np.modf((2 * mantissa - 1) * _SPLITS)
    row = (flat > 0.5) * _SIDE_ROWS + (exponent + 52) * _SPLITS + split.astype(np.intp)
    while (parents := np.isnan(table[row, 0])).any():
        within[parents], child = np.modf(within[parents] * _CHILDREN)
        row[parents] = table[row[parents], 1] + child
    return _horner(table[row].T, 2 * within - 1).reshape(np.shape(u))


def _tolerance(v: np.ndarray | float) -> np.ndarray:
    """The error in u allowed to a row: half of what is promised, leaving the rest to the panels."""
    return np.minimum(5e-11, 5e-7 * v)


def _too_rough() -> ValueError:
    return ValueError(
        "the density is too rough or noisy to sample accurately: write the log-density in a form that rounds less"
    )


def _horner(coefficients: np.ndarray, x: np.ndarray) -> np.ndarray:
    value = coefficients[-1] * x
    for coefficient in coefficients[-2:0:-1]:
        value += coefficient
        value *= x
    return value + coefficients[0]


def _sample(log_density: LogDensity, starts: np.ndarray, widths: np.ndarray) -> np.ndarray:
    nodes = starts[:, None] + widths[:, None] * _FRACTIONS
    return evaluate(log_density, nodes.ravel()).reshape(nodes.shape)


def _resolve(log_density: LogDensity, edges: np.ndarray) -> _Panels:
    """Cut panels until the error of each is small beside the mass of the nearer tail, or it is one float wide."""
    starts, widths = edges[:-1], np.diff(edges)
    logs = _sample(log_density, starts, widths)
    rounds = 0
    while True:
        top = max(logs.max(), np.finfo(float).min)
        density = np.exp(logs - top)
        masses, *errors = np.abs(_TO_MASS_AND_ERRORS @ density.T) * widths
        below, above = masses.cumsum(), masses[::-1].cumsum()[::-1]
        total = below[-1]
        mass = float(np.exp(top + np.log(total)))
        v = np.maximum((np.minimum(below, above) - masses) / total, _SMALLEST_V)
        rounding = 1e-14 * masses  # matters where the support ends abruptly, so that v is tiny beside the panel
        excess = (np.maximum(*errors) + rounding) / (0.1 * total * _tolerance(v))
        # A smooth panel's error falls as the eighth power of its width; the margin saves a further round.
        pieces = np.where(excess > 1, np.exp2(np.ceil(np.log2(excess) / 8 + 0.5)), 1)
        if mass < 1 - _MISSING_MASS and rounds < _PEAK_ROUNDS:
            pieces[gaps_beside_peaks(logs[:, :-1].ravel()) // _STEPS] = _MAX_PIECES
        floats = widths / np.spacing(np.minimum(np.abs(starts), np.abs(starts + widths)))
        counts = np.minimum(np.minimum(pieces, _MAX_PIECES), floats).astype(np.intp)
        size = counts.sum()
        if size == len(starts) or size > _MAX_PANELS:
            return _Panels(np.append(starts, edges[-1]), density / total, mass, size == len(starts))
        parent = np.repeat(np.arange(len(starts)), counts)
        widths = (widths / counts)[parent]
        starts = starts[parent] + widths * (np.arange(size) - (counts.cumsum() - counts)[parent])
        logs = logs.take(parent, axis=0)
        fresh = (counts > 1)[parent]
        logs[fresh] = _sample(log_density, starts[fresh], widths[fresh])
        rounds += 1


class _LowerHalf:
    """The distribution function up to the median. Each tail is summed from its own end, to keep its digits."""

    def __init__(self, edges: np.ndarray, density: np.ndarray) -> None:
        widths = np.diff(edges)
        masses = np.abs(density @ _TO_NODE_INTEGRALS[-1]) * widths
        below = np.concatenate([[0], masses.cumsum()])
        first, last = below.searchsorted([1e-30, 0.5 + 1e-6])
        kept = slice(first - 1, last)
        scaled = density[kept] * widths[kept, None]
        self.edges = edges[first - 1 : last + 1]
        self.radii = widths[kept] / 2
        self.coefficients = _TO_INTEGRAL @ scaled.T
        self.coefficients[0] += below[kept]
        at_nodes = np.clip(scaled @ _TO_NODE_INTEGRALS[:-1].T, 0, masses[kept, None]) + below[kept, None]
        at_nodes[:, 0] = below[kept]
        self.log_at_nodes = np.log(np.maximum.accumulate(np.append(at_nodes, below[last])) + 1e-300)

    def cdf(self, y: np.ndarray) -> np.ndarray:
        position = np.interp(y, self.edges, np.arange(len(self.edges)))  # faster than searchsorted on ordered y
        panel = np.minimum(position.astype(np.intp), len(self.radii) - 1)
        x = np.clip((y - self.edges.take(panel)) / self.radii.take(panel) - 1, -1, 1)
        return _horner(self.coefficients.take(panel, axis=1), x)

    def quantile(self, v: np.ndarray) -> np.ndarray:
        position = np.interp(np.log(v), self.log_at_nodes, np.arange(len(self.log_at_nodes)) / _STEPS)
        panel = position.astype(np.intp)
        residual = self.coefficients.take(panel, axis=1)
        residual[0] -= v
        x = _root(residual, 2 * (position - panel) - 1, 0.02 * _tolerance(v))
        return self.edges.take(panel) + (x + 1) * self.radii.take(panel)


def _root(coefficients: np.ndarray, x: np.ndarray, tolerance: np.ndarray) -> np.ndarray:
    """Where rising polynomials cross zero in [-1, 1]: two Newton steps from x, or bisection where those fall short."""
    slopes = coefficients[1:] * np.arange(1.0, len(coefficients))[:, None, None]
    first_slope = _horner(slopes, x)
    x = x - _horner(coefficients, x) / first_slope
    value, slope = _horner(coefficients, x), _horner(slopes, x)
    x -= value / slope
    # What the second step leaves is less than its residual times the relative change of slope over the first.
    hard = ~((np.abs(value * (first_slope / slope - 1)) < tolerance) & (np.abs(x) < 1 + 1e-9))
    if hard.any():
        coefficients, middle = coefficients[:, hard], np.zeros(hard.sum())
        for step in 0.5 ** np.arange(1, 50):
            middle -= np.copysign(step, _horner(coefficients, middle))
        x[hard] = middle
    return x


def _side_rows(law: _LowerHalf) -> np.ndarray:
    """The rows for u below 1/2, followed by the children of those that fail their check."""
    centres, radii = _ROW_CENTRES[:, None], _ROW_RADII[:, None]
    levels, count = [], 0
    while True:
        y = law.quantile(centres + radii * _ROW_NODES)
        rows = (y - y[:, 3:4]) @ _TO_COEFFICIENTS
        # A row narrower than the tolerance is a constant, which steps cleanly over a gap in the support.
        rows[(2 * radii < _tolerance(centres))[:, 0]] = 0
        checked = rows @ _TO_CHECKS + y[:, 3:4]
        rows[:, 0] += y[:, 3]
        failed = np.flatnonzero(_inaccurate(law, checked, centres + radii * _ROW_CHECKS))
        levels.append(rows)
        count += len(rows)
        if not failed.size:
            return np.concatenate(levels)
        if count + _CHILDREN * failed.size > _MAX_ROWS:
            raise _too_rough()
        rows[failed] = np.nan
        rows[failed, 1] = count + _CHILDREN * np.arange(failed.size)
        radii = radii[failed] / _CHILDREN
        centres = (centres[failed] + radii * np.arange(1 - _CHILDREN, _CHILDREN, 2)).reshape(-1, 1)
        radii = np.repeat(radii, _CHILDREN, axis=0)


def _inaccurate(law: _LowerHalf, y: np.ndarray, v: np.ndarray) -> np.ndarray:
    """Which rows of y miss the quantiles at v by more than the tolerance and the rounding of y together."""
    tolerance = _tolerance(v)
    wrong = ~(np.abs(law.cdf(y) - v) <= tolerance)
    if wrong.any():
        y, v, tolerance = y[wrong], v[wrong], tolerance[wrong]
        rounding = 4 * np.spacing(np.abs(y))
        wrong[wrong] = ~((law.cdf(y - rounding) - tolerance <= v) & (v <= law.cdf(y + rounding) + tolerance))
    return wrong.any(axis=1)
