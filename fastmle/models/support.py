"""Which data a scalar family allows."""

import ctypes
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fastmle.codegen import native
from fastmle.codegen.graph import walk
from fastmle.codegen.native import builtin
from fastmle.models.declaration import Declaration
from fastmle.models.roles import Roles

MAX_COUNT = 1e10
_Request = ctypes.c_double * 4


class Support:
    def __init__(self, declaration: Declaration, roles: Roles) -> None:
        self._declaration, self._roles = declaration, roles

    @functools.cached_property
    def _closed_edges(self) -> list[bool]:
        support = self._declaration.support
        return [
            each != math.inf and (support.discrete or isinstance(each, str) or self._roles.holds_edge(each))
            for each in (support.low, support.high)
        ]

    def data_range(self, point: np.ndarray) -> tuple[float, float]:
        """The least and greatest datum allowed. A bound that is NaN, and so free, allows its whole domain."""
        ends, names = [], list(self._declaration.domains)
        for side, (bound, closed) in enumerate(zip(self._declaration.bounds, self._closed_edges, strict=True)):
            end = bound.value
            if bound.op != "const":
                j = self._declaration.symbols.index(bound)
                domain, closed = self._declaration.domains[names[j]], not math.isnan(point[j])
                end = point[j] if closed else (domain.low, domain.high)[side]
            ends.append(end if closed else math.nextafter(end, -math.inf if side else math.inf))
        return ends[0], ends[1]

    @functools.lru_cache(64)  # noqa: B019
    def _screening(self, fixed: bytes) -> tuple[Callable[[int, int], Any], bytes]:
        """The kernel, and its request but for the count."""
        low, high = self.data_range(np.frombuffer(fixed))
        request = _Request(0, low, min(high, self._largest_count), self._declaration.support.discrete)
        return native.entry(builtin("screen.screen"), False), bytes(request)

    @functools.cached_property
    def _largest_count(self) -> float:
        operations = {node.op for node in walk([self._declaration.density]) if node.row}
        cancels = operations & {"lgamma", "stirling"} and "typical" not in operations
        return MAX_COUNT if cancels and self._declaration.support.discrete else math.inf

    def find_outside(self, samples: np.ndarray, fixed: np.ndarray) -> tuple[int, str] | None:
        (screen, blank), samples = self._screening(fixed.tobytes()), np.ascontiguousarray(samples, float)
        request = _Request.from_buffer_copy(blank)
        request[0] = samples.size
        screen(ctypes.addressof(request), native.address_of(samples))
        if request[0] >= 0:
            return None
        support, (low, high) = self._declaration.support, request[1:3]
        known = [
            f" with {name} = {value:g}"
            for name, value in zip(self._declaration.domains, fixed, strict=True)
            if name in (support.low, support.high) and not math.isnan(value)
        ]
        limit = f", but only up to {MAX_COUNT:g}, where log-factorials lose their digits" * bool(high == MAX_COUNT)
        return int(self.allows(samples, low, high).argmin()), f"{support}{''.join(known)}{limit}"

    def allows(self, x: np.ndarray, low: float, high: float) -> np.ndarray:
        within = (x >= low) & (x <= high)
        return within & (x == np.floor(x)) if self._declaration.support.discrete else within
