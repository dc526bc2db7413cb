"""Where a job's data come from: arrays, a sampler, or a user's generator. Each can give any range of replicates."""

import abc
import functools
import pickle
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastmle.codegen.native import Kernel, address_of, builtin
from fastmle.kernels.layout import LAW_TABLE
from fastmle.models.arguments import real_array
from fastmle.models.family import Family
from fastmle.models.model import Model, Sampler, Variant
from fastmle.models.workspace import SLOTS, Program, Workspace

_KEY, _FIRST, _SAMPLES = SLOTS["key0"], SLOTS["first"], SLOTS["samples"]
_GENERATED_VALUES = 2**16  # asked of a generator in one call


class Kind(NamedTuple):
    """What a program must know of its source."""

    n_is_large: bool
    drawn: bool = False
    weighted: bool = False
    censored: bool = False

    @property
    def variant(self) -> Variant:
        return Variant(self.n_is_large, self.n_is_large or self.weighted, self.censored)

    @property
    def stages(self) -> list[Kernel]:
        if self.drawn:
            names = ["draw", *["censor"] * self.censored]
        else:
            names = ["load", *["load_weights"] * self.weighted, *["load_censored"] * self.censored]
        return [builtin(f"transfer.{name}") for name in names]


_kind = functools.cache(Kind)  # a lookup costs a third as much as a new one


class Source(abc.ABC):
    n: int
    kind: Kind
    table_bytes = 0

    @abc.abstractmethod
    def feed(self, workspace: Workspace, first: int, count: int) -> None:
        """Points a workspace at these replicates."""

    @abc.abstractmethod
    def take(self, first: int, count: int) -> "Samples":
        """These replicates, as arrays."""


class Samples(Source):
    """C-ordered float arrays with a row for each replicate."""

    def __init__(
        self,
        model: Model,
        n: int,
        values: np.ndarray,
        weights: np.ndarray | None = None,
        censored: np.ndarray | None = None,
    ) -> None:
        self.model, self.n, self.values, self.weights, self.censored = model, n, values, weights, censored
        self.kind = _kind(model.split(n), False, weights is not None, censored is not None)

    def feed(self, workspace: Workspace, first: int, count: int) -> None:
        skip = first * self.values.strides[0]
        workspace.words[_SAMPLES] = address_of(self.values) + skip
        if self.weights is not None:
            workspace["sample_weights"] = address_of(self.weights) + skip
        if self.censored is not None:
            workspace["sample_censored"] = address_of(self.censored) + skip

    def take(self, first: int, count: int) -> "Samples":
        arrays = (None if each is None else each[first : first + count] for each in (self.weights, self.censored))
        return Samples(self.model, self.n, self.values[first : first + count], *arrays)


class Draws(Source):
    """Replicate i comes from the stream with this key and index `offset + i`."""

    def __init__(
        self, family: Family, n: int, key: bytes, sampler: Sampler, censoring: Sampler | None = None, offset: int = 0
    ) -> None:
        if n > sampler.longest:
            raise ValueError(
                f"draws from this {family.name} overflow float64 beyond n = {sampler.longest:,.0f}; "
                "use a smaller n or less extreme values"
            )
        self.family, self.n, self.key, self.offset = family, n, key, offset
        self.sampler, self.censoring = sampler, censoring
        self.table_bytes = 0 if sampler.table is None else sampler.table.nbytes
        self.kind = _kind(family.model.split(n), True, False, censoring is not None)

    def feed(self, workspace: Workspace, first: int, count: int) -> None:
        workspace.words[_KEY : _KEY + 4] = memoryview(self.key).cast(workspace.words.format)  # type: ignore[call-overload]
        workspace.words[_FIRST] = self.offset + first
        _set_sampler(workspace, self.sampler, "noise", "shape_noise", "law")
        if self.censoring is not None:
            _set_sampler(workspace, self.censoring, "censoring_noise", "shape_censoring_noise", "censoring_law")

    def take(self, first: int, count: int) -> Samples:
        model, censored = self.family.model, self.kind.censored
        stages = [*self.kind.stages, builtin("transfer.store"), *[builtin("transfer.store_censored")] * censored]
        workspace = Program(self.family, self.kind.variant, stages, 0, model.sampling()).acquire(self.n)
        workspace["samples"] = values = np.empty((count, model.size(self.n)))
        workspace["sample_censored"] = flags = np.empty_like(values) if censored else None
        self.feed(workspace, first, count)
        workspace.run(count, np.empty((0, 0)))
        return Samples(model, self.n, values, None, flags)


def _set_sampler(workspace: Workspace, sampler: Sampler, noise: str, shape: str, law_field: str) -> None:
    law = sampler.law
    if sampler.table is not None:
        law = law.copy()
        law[LAW_TABLE] = address_of(sampler.table)
    workspace[noise], workspace[shape], workspace[law_field] = sampler.noise, sampler.shape_noise, law


def generated_batch(model: Model, n: int) -> int:
    """The replicates that a generator makes in one call."""
    return 1 << max(0, (_GENERATED_VALUES // model.size(n)).bit_length() - 1)


class Generated(Source):
    """A function is always asked for the same whole batches, so that a replicate depends on its index alone."""

    def __init__(self, family: Family, n: int, key: bytes, function: Callable[..., Any], kind: Kind | None) -> None:
        self.family, self.n, self.key, self.function = family, n, key, function
        self._batch = generated_batch(family.model, n)
        self.kind = kind or self._generate(0).kind

    def __getstate__(self) -> dict[str, Any]:
        import cloudpickle

        return {**vars(self), "function": cloudpickle.dumps(self.function)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, function=pickle.loads(state["function"]))

    def feed(self, workspace: Workspace, first: int, count: int) -> None:
        samples = self.take(first, count)
        workspace["samples"], workspace["sample_censored"] = samples.values, samples.censored

    def take(self, first: int, count: int) -> Samples:
        indices = range(first // self._batch, -(-(first + count) // self._batch))
        batches = [self._generate(index) for index in indices]
        if any(each.kind != self.kind for each in batches):
            raise ValueError("a generator must return (data, censored) every time, or never")
        values = np.concatenate([each.values for each in batches])
        flags = [each.censored for each in batches if each.censored is not None]
        whole = Samples(self.family.model, self.n, values, None, np.concatenate(flags) if flags else None)
        return whole.take(first % self._batch, count)

    def _generate(self, index: int) -> Samples:
        model = self.family.model
        rng = np.random.default_rng([int.from_bytes(self.key, "little"), index])
        made = self.function(rng, (self._batch, self.n))
        shape = (self._batch, *model.sample_shape(self.n))
        arrays = []
        for name, each in zip(("data", "censored"), made if isinstance(made, tuple) else (made,), strict=False):
            array = real_array(f"the generator's {name}", each)
            if name == "censored" and array.shape == shape[1:]:
                array = np.broadcast_to(array, shape)
            if array.shape != shape:
                raise ValueError(
                    f"asked for size {(self._batch, self.n)}, the generator must give {name} of shape {shape}, "
                    f"not {array.shape}"
                )
            arrays.append(np.array(array, float, order="C").reshape(self._batch, -1))
        if outside := model.find_outside(arrays[0], self.family.fixed_point):
            value = arrays[0].flat[outside[0]]
            raise ValueError(f"the data hold {value:g}, outside the support of {self.family!r}, which is {outside[1]}")
        if len(arrays) > 1:
            require_flags(arrays[1])
        return Samples(model, self.n, arrays[0], None, arrays[1] if len(arrays) > 1 else None)


def require_flags(censored: np.ndarray) -> None:
    if ((censored != 0) & (censored != 1)).any():
        raise ValueError("censored must hold True or 1 for a right-censored value, and False or 0 for an event")
