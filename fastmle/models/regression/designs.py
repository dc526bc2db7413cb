"""The covariates of a regression: a checked matrix, or a law that draws them."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmle.models import arguments
from fastmle.models.workspace import padded

MAX_COLUMNS = 1000
MAX_VALUES = 2**28
# The share of a column's length that the earlier ones leave unexplained. X'X loses its square, so a column is
# straightened below the first; it is refused below the second if it cannot be, and below the third in any case.
_STRAIGHTENED, _SINGULAR, _COLLINEAR = 1e-2, 1e-6, 1e-7
_MOST_SHIFTS = 4096  # terms in the coefficients' graphs
# A column's largest size over its median nonzero one: where a ray needs a second look, and where that fails.
_OUTLYING, _MOST_OUTLYING = 1e3, 1e12
_MOST_NAMED = 8


def require_size(n: int, p: int) -> None:
    if not 1 <= p <= MAX_COLUMNS:
        raise ValueError(f"a design must have 1 to {MAX_COLUMNS:,} columns, not {p:,}")
    if n * p > MAX_VALUES:
        raise ValueError(f"a design may hold at most {MAX_VALUES:,} values, not {n:,} rows of {p:,}")


def _units(sizes: np.ndarray) -> np.ndarray:
    """Powers of two, so that rescaling is exact."""
    return np.ldexp(1.0, -np.frexp(sizes)[1].clip(-1000, 1000))


def _halves(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two parts of 26 bits, whose products are exact."""
    spread = (2**27 + 1) * x
    high = spread - (spread - x)
    return high, x - high


def _exact_combination(columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """In twice the precision, since rounding would move rows off a separating plane that they lie on."""
    total, lost = np.zeros((2, columns.shape[1]))
    for column, weight in zip(columns, weights, strict=True):
        for left, right in itertools.product(_halves(column), _halves(weight)):
            term, before = left * right, total
            total = before + term
            kept = total - before
            lost += (before - (total - kept)) + (term - kept)
    return total + lost


def _listed(names: Sequence[Any], chosen: np.ndarray) -> str:
    shown = [repr(names[j]) for j in chosen[:_MOST_NAMED]] + ["..."] * (len(chosen) > _MOST_NAMED)
    return f"column{'s' * (len(chosen) > 1)} {', '.join(shown)}"


class FixedDesign:
    """The same rows in every replicate. The solver's column j is the given one less X[:, :j] @ shifts[j], if any."""

    shifts: dict[int, np.ndarray]

    def __init__(self, given: Any) -> None:
        if len(getattr(given, "shape", ())) == 2:
            require_size(*given.shape)
        array = arguments.real_array("the design", given)
        if array.ndim != 2:
            raise ValueError(
                f"the design must be an (n, p) array or fm.gaussian_design(p), not of shape {array.shape}; "
                "for one covariate, pass x[:, None]"
            )
        self.n, self.p = array.shape
        require_size(self.n, self.p)
        self.matrix = np.array(array, float, order="C")
        self.matrix.flags.writeable = False
        names = list(getattr(given, "columns", range(self.p)))
        if (bad := ~np.isfinite(self.matrix)).any():
            raise ValueError(
                f"the design has NaN or infinite values in {_listed(names, np.flatnonzero(bad.any(axis=0)))}, "
                f"first in row {bad.any(axis=1).argmax()}; drop or fill those rows"
            )
        if self.n < self.p:
            raise ValueError(f"the design is rank-deficient: its {self.p} columns need as many rows, not {self.n}")
        units = _units(np.abs(self.matrix).max(axis=0))
        self._columns, self.shifts = np.ascontiguousarray((self.matrix * units).T), {}
        self._straighten(names, units)
        typical = np.array([np.median(each[each > 0]) / each.max() for each in np.abs(self.matrix.T)])
        if len(extreme := np.flatnonzero(typical * _MOST_OUTLYING < 1)):
            raise ValueError(
                f"the design has a value over {_MOST_OUTLYING:g} times the typical one in {_listed(names, extreme)}, "
                "beside which the others are lost in rounding; drop that row, or transform the covariate"
            )
        self.outlying = bool(typical.min() * _OUTLYING < 1)
        growth = _units(np.abs(self._columns).max(axis=1))
        self._columns *= growth[:, None]
        self.units = units * growth

    def _straighten(self, names: Sequence[Any], units: np.ndarray) -> None:
        """Takes from each nearly dependent column what the earlier ones explain. Raises if nothing would be left."""
        triangle = np.asarray(np.linalg.qr(self._columns.T, "r"))
        lengths = np.linalg.norm(triangle, axis=0)
        if not lengths.all():
            zero = _listed(names, np.flatnonzero(lengths == 0))
            raise ValueError(f"the design is rank-deficient: every value is zero in {zero}, so drop that")
        unexplained, original = np.abs(np.diag(triangle)) / lengths, self._columns.copy()
        for j in np.flatnonzero(unexplained < _STRAIGHTENED).tolist():
            slopes = np.linalg.solve(triangle[:j, :j], triangle[:j, j])
            affordable = j + sum(map(len, self.shifts.values())) <= _MOST_SHIFTS
            if unexplained[j] < (least := _COLLINEAR if affordable else _SINGULAR):
                partners = np.flatnonzero(np.abs(slopes) * lengths[:j] > 10 * least * lengths[j])
                raise ValueError(
                    f"the design is rank-deficient: column {names[j]!r} is, to one part in {1 / least:,.0f}, "
                    f"a combination of {_listed(names, partners)}; drop one, or centre them"
                )
            if affordable:
                self._columns[j] = _exact_combination(original[: j + 1], np.append(-slopes, 1))
                self.shifts[j] = slopes * units[:j] / units[j]

    def scaled(self) -> np.ndarray:
        return np.pad(self._columns, [(0, 0), (0, padded(self.n) - self.n)])

    def predictor(self, coordinates: np.ndarray) -> np.ndarray:
        # Not by BLAS, whose bits vary with its threads.
        return (self._columns * (coordinates / self.units)[:, None]).sum(axis=0)

    def recipe(self) -> np.ndarray:
        return self.matrix


class GaussianDesign:
    """Rows from N(0, cov), drawn afresh in each replicate."""

    n, outlying = None, False

    def __init__(self, p: Any, cov: Any = None) -> None:
        self.p = p = arguments.count("p", p, most=MAX_COLUMNS)
        matrix = np.eye(p) if cov is None else arguments.real_array("cov", cov).astype(float)
        if matrix.shape != (p, p):
            raise ValueError(f"cov must have shape {(p, p)}, not {matrix.shape}")
        if not (np.isfinite(matrix).all() and (np.diag(matrix) > 0).all()):
            raise ValueError("cov must be finite, with positive variances on its diagonal")
        self.deviations = np.sqrt(np.diag(matrix))
        correlation = matrix / self.deviations / self.deviations[:, None]
        if np.abs(correlation - correlation.T).max() > 1e-10:
            raise ValueError("cov must be symmetric")
        self.correlated = np.count_nonzero(matrix) > p
        if self.correlated and np.linalg.eigvalsh(correlation)[0] < _SINGULAR**2:
            raise ValueError("cov must be positive definite; drop any covariate that the others determine")
        self.cov = (matrix + matrix.T) / 2
        self.cov.flags.writeable = False
        self.units = _units(2 * self.deviations)
        self.shifts: dict[int, np.ndarray] = {}

    def __repr__(self) -> str:
        return f"gaussian_design({self.p}{'' if self._standard else ', cov=...'})"

    @functools.cached_property
    def _standard(self) -> bool:
        return not self.correlated and bool((self.deviations == 1).all())

    def scaled(self) -> np.ndarray:
        cov = self.cov * self.units * self.units[:, None]
        return np.stack([cov, np.linalg.cholesky(cov)])

    def recipe(self) -> dict[str, Any]:
        return {"name": "gaussian_design", "arguments": [self.p, None if self._standard else self.cov]}


Design = FixedDesign | GaussianDesign
