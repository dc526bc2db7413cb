"""The cells of a study: each combination of a truth and a sample size."""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastmle.catalogue import as_family
from fastmle.models import arguments
from fastmle.models.digests import stream_key
from fastmle.models.distribution import Distribution
from fastmle.models.family import MAX_CELLS, Family, describe_values
from fastmle.models.scalar import ScalarModel


@dataclass(frozen=True, eq=False)
class Generator:
    """A truth given by a function that makes data, and the true values of the model's parameters."""

    function: Callable[..., Any]
    parameters: Mapping[str, Any]

    def __repr__(self) -> str:
        values = describe_values(self.parameters)
        return f"generator({getattr(self.function, '__name__', 'f')}{', ' * bool(values)}{values})"


def generator(f: Callable[..., Any], /, **true_values: Any) -> Generator:
    """A truth for `simulate`: `f(rng, (replicates, n))` returns data, or (data, censored)."""
    if not callable(f):
        raise TypeError(f"a generator needs a function f(rng, size), not {f!r}")
    arrays = {name: arguments.real_array(name, value).astype(float) for name, value in true_values.items()}
    return Generator(f, {name: value if value.ndim else float(value) for name, value in arrays.items()})


@dataclass(frozen=True, eq=False)
class Frozen:
    """A truth given by a frozen SciPy distribution."""

    law: Any

    @functools.cached_property
    def parameters(self) -> dict[str, float]:
        names = [*(self.law.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
        given = dict(zip(names, self.law.args, strict=False)) | self.law.kwds
        if any(np.ndim(value) for value in given.values()) or np.isnan(self.law.support()).any():
            raise ValueError(
                "a SciPy truth needs one valid value for each parameter; for a grid, pass a list of truths"
            )
        return {name: float(given[name]) for name in names if name in given}

    def function(self, rng: np.random.Generator, size: tuple[int, int]) -> np.ndarray:
        return self.law.rvs(size=size, random_state=rng)

    def __repr__(self) -> str:
        return f"scipy.stats.{self.law.dist.name}({describe_values(self.parameters)})"


Truth = Distribution | Generator | Frozen


class Cell(NamedTuple):
    truth: Truth
    n: int
    model: Family

    def key(self, seed: int, purpose: str = "data") -> bytes:
        truth = self.truth
        if isinstance(truth, Distribution):
            return stream_key(seed, f"{purpose} {truth.family.name}", self.n, truth.point)
        name = truth.law.dist.name if isinstance(truth, Frozen) else "generator"
        values = [np.ravel(truth.parameters[each]) for each in sorted(truth.parameters)]
        return stream_key(seed, f"{purpose} {name}", self.n, np.concatenate([[], *values]))

    @property
    def well_specified(self) -> bool:
        """Whether the truth is a member of the model, as it stands."""
        truth, model = self.truth, self.model
        if not isinstance(truth, Distribution):
            return False
        if truth.family is model:
            return True
        agree = np.isnan(model.fixed_point) | (model.fixed_point == truth.point) if _same_model(truth, model) else False
        return bool(np.all(agree))


def _same_model(truth: Distribution, model: Family) -> bool:
    return truth.family.model.fingerprint == model.model.fingerprint


def read_truth(given: Any, name: str = "truth") -> Truth:
    if isinstance(given, (Distribution, Generator)):
        return given
    if hasattr(given, "dist") and hasattr(given, "rvs"):
        return Frozen(given)
    hint = f"; call it with values, as in fm.{given.name}(...)" if isinstance(given, Family) else ""
    raise TypeError(f"{name} must be a distribution, such as fm.gamma(shape=2, rate=1), not {given!r}{hint}")


def _flatten(given: Any) -> list[Any]:
    return [each for part in given for each in _flatten(part)] if isinstance(given, (list, tuple)) else [given]


def read_cells(truth: Any, n: Any, model: Any) -> list[Cell]:
    """In the order of the truths, with n varying fastest."""
    truths = [read_truth(each) for each in _flatten(truth)]
    several = isinstance(n, Iterable) and not isinstance(n, str) and getattr(n, "ndim", 1) > 0
    count = len(n) if several and hasattr(n, "__len__") else 1
    if not 1 <= len(truths) * count <= MAX_CELLS:
        raise ValueError(f"a study must have 1 to {MAX_CELLS:,} cells, not {len(truths) * count:,}")
    given = n if several else [n]
    sizes = [None if each is None else arguments.count("n", each, most=arguments.MAX_N) for each in given]
    family, cells = None if model is None else as_family(model), []
    last, checked = None, []
    for each in truths:
        if family is None and not isinstance(each, Distribution):
            raise ValueError(
                f"{each!r} is not one of fastmle's distributions, so say what to fit, as in model=fm.gamma"
            )
        law, fitted = _paired(each, family)
        if fitted is not last:
            last, checked = fitted, [_size(fitted, size) for size in sizes]
        for size in checked:
            cells.append(Cell(law, size, fitted))
        _check_pairing(cells[-1])
    return cells


def _paired(truth: Truth, model: Family | None) -> tuple[Truth, Family]:
    """The truth as a member of a larger model that holds it, and the model with what only the truth can tell it."""
    if model is None or not isinstance(truth, Distribution):
        return truth, model or truth.family  # type: ignore[union-attr]
    if _same_model(truth, model):
        known = {name: truth.parameters[name] for name in model.model.known if name not in model.fixed}
        return truth, model.fix(**known) if known else model
    values = model.model.embed(truth.family.model, truth.parameters)
    return (truth if values is None else Distribution(Family(model.model), values)), model


def _size(model: Family, n: int | None) -> int:
    fixed = model.model.fixed_n
    if fixed is not None and n not in (None, fixed):
        raise ValueError(f"the design has {fixed} rows, so n cannot be {n}; leave n out")
    if (size := fixed or n) is None:
        raise TypeError("simulate needs n, the sample size")
    model.require_fittable(size)
    return size


def _check_pairing(cell: Cell) -> None:
    truth, model = cell.truth, cell.model
    if isinstance(truth, Generator):
        model.require_free({name: None for name in truth.parameters if name not in model.fixed})
    elif not cell.well_specified:
        scalar_truth = isinstance(truth, Frozen) or isinstance(truth.family.model, ScalarModel)
        if not (scalar_truth and isinstance(model.model, ScalarModel)):
            raise ValueError(
                f"{truth!r} is not one member of {model!r}, and a projection is found only between scalar laws; "
                "draw the data with fm.generator, and state the true values there"
            )
