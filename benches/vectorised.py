"""Reports any hot loop that is not vectorised: `python -m benches.vectorised`. It reads x86-64 assembly."""

import re
import sys

import numpy as np
from scipy.sparse import csgraph

import fastmle as fm
from benches.own_family import log_logistic
from benches.scipy_loops import LAWS
from fastmle.codegen import native
from fastmle.models.model import Variant

_ARITHMETIC = r"^\s+v?(?:add|sub|mul|div|sqrt|min|max|fn?m(?:add|sub)\d+)"
_SCALAR, _PACKED = (re.compile(_ARITHMETIC + kind + r"d\s", re.MULTILINE) for kind in "sp")


def loops(assembly):
    """The text of each block that jumps to itself, and of each larger set of blocks that reach one another."""
    _, *parts = re.split(r"^(\.?L\w+):", assembly, flags=re.MULTILINE)
    index, blocks = {label: at for at, label in enumerate(parts[::2])}, parts[1::2]
    leads = np.zeros((len(blocks), len(blocks) + 1), bool)
    for at, block in enumerate(blocks):
        leads[at, [index[label] for label in re.findall(r"^\s+j\w+\s+(\.?L\w+)", block, re.MULTILINE)]] = True
        leads[at, at + 1] |= not re.search(r"^\s+(jmp|ret)", block, re.MULTILINE)
    _, owners = csgraph.connected_components(leads[:, :-1], connection="strong")
    nests = [np.flatnonzero(owners == each) for each in np.flatnonzero(np.bincount(owners) > 1)]
    return ["".join(blocks[at] for at in nest) for nest in [*nests, *np.argwhere(leads.diagonal())]]


def scalar_loops(kernel, split):
    """Loops whose floating-point work is mostly on one value at a time."""
    assembly = native.target_machine().emit_assembly(native.optimised_module(kernel, split, "inspected"))
    return [loop for loop in loops(assembly) if len(_SCALAR.findall(loop)) > len(_PACKED.findall(loop))]


def hot_kernels():
    design = np.random.default_rng(0).standard_normal((40, 3))
    truths = [fm.families[name](*values) for name, (values, *_) in LAWS.items()]
    truths += [log_logistic(2, 3), fm.logistic_regression(design)([1, 0, -1]), fm.arma(1, 1)([0.5], [0.3], 0, 1)]
    for truth in truths:
        family = truth.family
        fields = family.model.likelihood(Variant(), family.fixed_point) | truth.sampler._asdict()
        for role in ("noise", "shape_noise", "prepare", "evaluate"):
            if fields[role] is not None:
                yield f"{family.name} {role}", fields[role], False
    split = fm.weibull.model.likelihood(Variant(True, True), fm.weibull.fixed_point)
    yield from ((f"weibull {role}, split", split[role], True) for role in ("prepare", "evaluate"))
    for path in ("newton.climb", "direct.solve", "packing.pack", "estimate.fit", "intervals.intervals", "tally.tally"):
        yield path, native.builtin(path), False


def main():
    if not scalar_loops(native.builtin("newton.climb"), True):
        sys.exit("the check is blind: it missed the solver's scalar loops in the split layout")
    kernels = {(kernel, split): name for name, kernel, split in hot_kernels()}
    found = {name: scalar for key, name in kernels.items() if (scalar := scalar_loops(*key))}
    for name, scalar in found.items():
        print(f"{name}: {len(scalar)} scalar loop(s), the first being\n{scalar[0]}\n")
    print(f"{len(kernels) - len(found)} of {len(kernels)} kernels have no scalar loop")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
