"""Reports any hot loop that is not vectorised: `python -m benches.vectorised`. It reads x86-64 assembly."""

import re
import sys

import numpy as np

import fastmle as fm
from benches.own_family import log_logistic
from benches.scipy_loops import LAWS
from fastmle.codegen import native
from fastmle.models.model import Variant

_ARITHMETIC = r"^\s+v?(?:add|sub|mul|div|sqrt|min|max|fn?m(?:add|sub)\d+)"
_SCALAR, _PACKED = (re.compile(_ARITHMETIC + kind + r"d\s", re.MULTILINE) for kind in "sp")


def innermost_loops(assembly):
    """The text spanned by each backward jump that holds no other."""
    labels = {found[1]: found.start() for found in re.finditer(r"^(\.?L\w+):", assembly, re.MULTILINE)}
    jumps = re.finditer(r"^\s+j\w+\s+(\.?L\w+)", assembly, re.MULTILINE)
    spans = [(labels[jump[1]], jump.end()) for jump in jumps if labels[jump[1]] < jump.start()]
    alone = [span for span in spans if not any(span[0] <= a and b <= span[1] and (a, b) != span for a, b in spans)]
    return [assembly[start:end] for start, end in alone]


def scalar_loops(kernel, split):
    """Loops whose floating-point work is mostly on one value at a time."""
    assembly = native.target_machine().emit_assembly(native.optimised_module(kernel, split, "inspected"))
    return [loop for loop in innermost_loops(assembly) if len(_SCALAR.findall(loop)) > len(_PACKED.findall(loop))]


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
    for path in ("newton.climb", "estimate.fit", "intervals.intervals", "tally.tally"):
        yield path, native.builtin(path), False


def main():
    kernels = {(kernel, split): name for name, kernel, split in hot_kernels()}
    found = {name: loops for key, name in kernels.items() if (loops := scalar_loops(*key))}
    for name, loops in found.items():
        print(f"{name}: {len(loops)} scalar loop(s), the first being\n{loops[0]}\n")
    print(f"{len(kernels) - len(found)} of {len(kernels)} kernels have no scalar loop")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
