"""Turns a user's data into checked arrays that are fastmle's own."""

import math
from typing import Any

import numpy as np

from fastmle.models import arguments
from fastmle.models.family import Family
from fastmle.models.sources import Samples, require_flags


class Reader:
    """Checks the shapes at once. `copy` then takes and checks any range of samples, so that threads can share it."""

    def __init__(
        self,
        family: Family,
        data: Any,
        axis: int = -1,
        censored: Any = None,
        weights: Any = None,
        omit_nan: bool = False,
        known: np.ndarray | None = None,
    ) -> None:
        self._family, self._known, model = family, family.fixed_point if known is None else known, family.model
        array = arguments.real_array("data", data)
        self._shape, dimensions = array.shape, model.sample_dimensions
        if array.ndim < dimensions:
            raise ValueError(
                f"the data for {model.name} must have at least {dimensions} dimension(s), not {array.ndim}"
            )
        self._axis = -dimensions
        if axis != -1:
            self._axis = arguments.count("axis", axis, -64)
            if not -array.ndim <= self._axis <= array.ndim - dimensions:
                raise ValueError(f"axis {axis} does not suit data of shape {array.shape} for {model.name}")
            array = np.moveaxis(array, self._axis, -dimensions)
        self.batch, self._turned_shape = array.shape[:-dimensions], array.shape
        n = model.sample_n(array.shape[-dimensions:])
        if n > arguments.MAX_N:
            raise ValueError(f"a sample may have at most {arguments.MAX_N:,} observations, not {n:,}")
        self._raw = array.reshape(math.prod(self.batch), model.size(n))
        if (weights is not None or omit_nan) and not model.weightable:
            raise ValueError(f'{model.name} takes neither weights nor nan_policy="omit"')
        flags = None if censored is None else self._alongside("censored", censored)
        frequencies = None if weights is None else self._alongside("weights", weights)
        if omit_nan and (missing := np.isnan(self._raw)).any():
            frequencies = np.where(missing, 0.0, 1.0 if frequencies is None else frequencies)
        if frequencies is not None:
            if not ((frequencies >= 0) & (frequencies < math.inf)).all():
                raise ValueError("weights are frequencies, so they must be finite and not negative")
            flags = None if flags is None else np.where(frequencies > 0, flags, 0.0)
        if flags is not None:
            require_flags(flags)
        flags = flags if flags is not None and flags.any() else None
        self.samples = Samples(model, n, np.empty(self._raw.shape), frequencies, flags)

    def _alongside(self, name: str, given: Any) -> np.ndarray:
        array, length = arguments.real_array(name, given), self._turned_shape[-1]
        if array.shape == self._shape:
            array = np.moveaxis(array, self._axis, -1)
        elif array.shape != (length,):
            raise ValueError(f"{name} must have the data's shape {self._shape}, or be {length} long, not {array.shape}")
        return np.array(np.broadcast_to(array, self._turned_shape), float, order="C").reshape(self._raw.shape)

    def copy(self, first: int, count: int) -> None:
        values, weights = self.samples.values[first : first + count], self.samples.weights
        values[...] = self._raw[first : first + count]
        counted = values
        if weights is not None and not (present := weights[first : first + count] > 0).all():
            counted = self._family.model.fill_absent(values, present)
        if counted.size and (outside := self._family.model.find_outside(counted, self._known)):
            raise self._refusal(
                first * values.shape[1] + self._first_bad(values, counted, outside[0], first), outside[1]
            )

    def _first_bad(self, values: np.ndarray, counted: np.ndarray, index: int, first: int) -> int:
        """The place of a bad value, which an absent one may only be repeating."""
        if self.samples.weights is None:
            return index
        bad = counted.flat[index]
        same = (values == bad) | (np.isnan(values) & math.isnan(bad))
        return int((same & (self.samples.weights[first : first + len(values)] > 0)).argmax())

    def _refusal(self, index: int, support: str) -> ValueError:
        position = [int(each) for each in np.unravel_index(index, self._turned_shape)]
        position.insert(self._axis % len(position), position.pop(-self._family.model.sample_dimensions))
        place, value = f"data[{', '.join(map(str, position))}]", float(self._raw.flat[index])
        if math.isnan(value):
            remedy = ', or pass nan_policy="omit" to fit' * self._family.model.weightable
            return ValueError(f"{place} is NaN; remove missing values{remedy}")
        return ValueError(f"{place} is {value!r}, outside the support of {self._family.name}, which is {support}")


def read_samples(family: Family, data: Any, known: np.ndarray | None = None) -> tuple[Samples, tuple[int, ...]]:
    """All the samples, and the batch's shape."""
    reader = Reader(family, data, known=known)
    if not reader.samples.values.size:
        raise ValueError("the data are empty")
    reader.copy(0, len(reader.samples.values))
    return reader.samples, reader.batch
