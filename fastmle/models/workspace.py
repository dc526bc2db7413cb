"""A program says what a job computes; a workspace is the memory in which one thread runs it."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastmle.codegen import native
from fastmle.codegen.native import Kernel, address_of, builtin
from fastmle.kernels import layout
from fastmle.kernels.layout import LANES
from fastmle.models.family import Family
from fastmle.models.model import Fields, Variant

SLOTS = {name: slot for slot, name in enumerate(layout.FIELDS)}
_FLOATS, _RUN = frozenset(layout.FLOATS), builtin("pipeline.run")
_LENGTHS = ("planes", *layout.SIZED_NUMBERS)
_SPAN_WIDTH = len(layout.SPAN_FIELDS)
_KEPT_BYTES = 2**25  # a larger workspace is freed after use, unless its program is marked as busy


def padded(count: int) -> int:
    return -(-count // LANES) * LANES


def aligned(size: int) -> np.ndarray:
    """Zeros that start on a vector's boundary."""
    raw = np.zeros(size + LANES)
    skip = -address_of(raw) % (8 * LANES) // 8
    return raw[skip : skip + size]


class Program:
    """Stages and the fields that they read. It holds no addresses, so it can be sent to another process."""

    def __init__(
        self, family: Family, variant: Variant, stages: Sequence[Kernel], columns: int, *parts: Fields
    ) -> None:
        self.model, self.variant, self.stages, self.columns = family.model, variant, list(stages), columns
        coordinates = family.model.coordinates
        self.fields: Fields = {
            "k": len(coordinates),
            "fixed": family.fixed_point,
            "low": np.array([each.link.low for each in coordinates]),
            "high": np.array([each.link.high for each in coordinates]),
            "traits": np.array([each.traits for each in coordinates], np.int64),
            "cancelled": np.zeros(1, np.int64),
        }
        for part in parts:
            # Parts share the scratch space, so each length is the largest asked for.
            lengths = {name: max(part[name], self.fields.get(name, 0)) for name in _LENGTHS if name in part}
            self.fields |= part | lengths
        self.busy = False
        self._idle: list[Workspace] = []

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_idle": []}

    def cancel(self) -> None:
        """Makes running jobs end early, with output that must be thrown away."""
        self.fields["cancelled"][0] = 1

    def acquire(self, n: int) -> "Workspace":
        try:
            workspace = self._idle.pop()
        except IndexError:
            workspace = Workspace(self)
        if workspace.n != n:
            workspace.resize(n)
        return workspace

    def release(self, workspace: "Workspace") -> None:
        if self.busy or workspace.memory < _KEPT_BYTES:
            self._idle.append(workspace)


class Workspace:
    def __init__(self, program: Program) -> None:
        self._model, self._variant, self._columns = program.model, program.variant, program.columns
        self._split = program.variant.split
        self._block = np.zeros(len(layout.FIELDS), np.int64)
        self.words, self._address = self._block.data, address_of(self._block)
        self._held: dict[str, Any] = {}
        self._plane_count = int(program.fields.get("planes", 0))
        self._planes: np.ndarray = np.empty(0)
        self._out: np.ndarray = np.empty((0, 0))
        self.n = -1
        self._allocate_numbers(program.fields)
        for name, value in program.fields.items():
            if name not in _LENGTHS:
                self[name] = value
        self["stages"] = np.array([native.address(each, self._split) for each in program.stages], np.int64)
        self["restricted_targets"] = np.zeros(program.fields["k"], np.int64)
        self["stage_count"] = len(program.stages)
        self._run = self.entry(_RUN)

    def __setitem__(self, name: str, value: Any) -> None:
        if type(value) is Kernel:
            self.words[SLOTS[name]] = native.address(value, self._split)
        elif isinstance(value, np.ndarray):
            self._held[name], self.words[SLOTS[name]] = value, address_of(value)
        elif name in _FLOATS:
            self._block.view(float)[SLOTS[name]] = value
        else:
            self.words[SLOTS[name]] = value or 0

    def _allocate_numbers(self, fields: Fields) -> None:
        k, width = fields["k"], 1 if self._split else LANES
        moments = fields.get("moment_count", 0)
        lengths: dict[str, Any] = dict.fromkeys(layout.SCALAR_NUMBERS, 1) | dict.fromkeys(
            layout.VECTOR_NUMBERS + layout.CLIMB_NUMBERS, k
        )
        lengths |= dict.fromkeys(("observed", *layout.MATRIX_NUMBERS), k * k)
        lengths |= {"best_point": 5 * k + k * k} | dict.fromkeys(("moments", "kept_moments", "expectations"), moments)
        lengths |= {"nodes": layout.NODES, "node_weights": layout.NODES}
        lengths |= {name: fields.get(name, 0) for name in ("statistics", "registers")}
        self._numbers = aligned(4 * LANES + width * sum(lengths.values()))
        self["streams"] = base = address_of(self._numbers)
        at = 4 * LANES
        initial = {"floor": -math.inf, "ceiling": math.inf, "unit": 1.0, "last_standard": math.nan}
        for name, length in lengths.items():
            self.words[SLOTS[name]] = base + 8 * at
            if name in initial:
                self._numbers[at : at + width * length] = initial[name]
            at += width * length

    def resize(self, n: int) -> None:
        size, variant = self._model.size(n), self._variant
        rows = padded(size) // LANES if variant.split else size
        counts: dict[str, int] = {
            "x": 1,
            "weight": variant.weighted,
            "censored": variant.censored,
            "planes": self._plane_count,
        }
        if len(self._planes) < (needed := rows * LANES * sum(counts.values())):
            self._planes = aligned(needed)
        at = 0
        for name, count in counts.items():
            self[name] = self._planes[at:]
            if name == "weight" and count:
                self._planes[at : at + rows * LANES] = 1.0
                self._planes[at + (size if variant.split else size * LANES) : at + rows * LANES] = 0.0
            at += count * rows * LANES
        self.n = self["n"] = n
        self["size"], self["rows"] = size, rows

    @property
    def memory(self) -> int:
        return self._planes.nbytes + self._numbers.nbytes + self._out.nbytes

    def entry(self, kernel: Kernel) -> Callable[[int, int], Any]:
        return native.entry(kernel, self._split)

    def call(self, kernel: Kernel, argument: int = 0) -> None:
        self.entry(kernel)(self._address, argument)

    def columns(self, count: int) -> np.ndarray:
        """Reusable space for the output of `count` replicates."""
        if self._out.shape[1] < count + LANES:
            # A tally pads a short chunk to a whole vector. An odd number of vectors spreads the columns' cache sets.
            stride = (padded(count) + LANES) | LANES
            self._out = aligned(self._columns * stride).reshape(self._columns, stride)
        return self._out

    def run(self, count: int, out: np.ndarray, at: int = 0) -> None:
        """Writes `count` replicates' columns into out[:, at:], which must have room for a whole last block."""
        self.words[_COUNT] = count
        self.write_to(out, at)
        self._run(self._address, 0)

    def write_to(self, out: np.ndarray, at: int = 0) -> None:
        self.words[_OUT], self.words[_STRIDE] = address_of(out) + 8 * at, out.shape[1]

    def span_settings(self) -> tuple[bytes, object]:
        """The present values of `layout.SPAN_FIELDS`, and the laws, which must live as long as they are in use."""
        return self.words[:_SPAN_WIDTH].tobytes(), (self._held["law"], self._held.get("censoring_law"))


_COUNT, _OUT, _STRIDE = (SLOTS[name] for name in ("count", "out", "stride"))
