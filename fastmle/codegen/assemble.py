"""Turns graphs into the tapes that `kernels.tape` runs."""

from collections.abc import Mapping, Sequence

import numpy as np

from fastmle.codegen.graph import Node, apply, const, rewrite, walk
from fastmle.codegen.special import lower
from fastmle.kernels.layout import Operation

# An operation that stores a result, where it stores it, and the result.
Store = tuple[Operation, int, Node]


class Tape:
    """`inputs` gives the instruction that reads each symbol."""

    def __init__(self, inputs: Mapping[str, tuple[Operation, int]]) -> None:
        self._inputs = inputs
        self._instructions: list[tuple[int, ...]] = []
        self._constants: list[float] = []
        self.registers = 0

    def add(self, sections: Sequence[Sequence[Store]]) -> list[int]:
        """Appends a routine. Returns where it begins, and where each section ends; a run may stop at any of those."""
        begin = len(self._instructions)
        marks, register = [begin], dict[Node, int]()
        for stores in sections:
            roots = rewrite(lower([node for _, _, node in stores]), _horner)
            for node in walk(roots, register.__contains__):
                if node not in register:
                    register[node] = len(self._instructions) - begin
                    self._append(*self._instruction(node, register))
            for (operation, place, _), root in zip(stores, roots, strict=True):
                self._append(operation, register[root], place)
            marks.append(len(self._instructions))
        self.registers = max(self.registers, marks[-1] - begin)
        return marks

    def _append(self, *fields: int) -> None:
        self._instructions.append((*fields, 0, 0)[:4])

    def _instruction(self, node: Node, register: Mapping[Node, int]) -> tuple[int, ...]:
        if node.op == "const":
            self._constants.append(node.value)
            return Operation.CONST, len(self._constants) - 1
        if node.op == "symbol":
            return self._inputs[node.value]
        if node.op.upper() not in Operation.__members__:
            name = node.op.removeprefix("sample_").replace("log_gamma_tail", "gammaincc or gammainc")
            raise ValueError(f"{name} of a parameter cannot be used in a target or a prior")
        return Operation[node.op.upper()], *(register[each] for each in node.arguments)

    def fields(self) -> dict[str, np.ndarray]:
        return {"tape": np.array(self._instructions, np.int64), "tape_constants": np.array(self._constants, float)}


def _horner(node: Node) -> Node:
    if node.op != "polynomial":
        return node
    result = const(0)
    for coefficient in reversed(node.value):
        result = apply("add", result * node.arguments[0], coefficient)
    return result
