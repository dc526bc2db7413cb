"""Prints how much of each study's time is its own arithmetic: `python -m benches.arithmetic`.

The arithmetic is the draws, the summaries, the start, and one evaluation of the likelihood for each that a replicate
needs, run back to back with no solver, lane waiting, tally or Python in between.
"""

import numpy as np

import fastmle as fm
from benches.cases import study
from benches.peers import TRUTH
from benches.timing import rate
from fastmle.codegen.native import builtin
from fastmle.fitting.batches import run
from fastmle.models import plans
from fastmle.models.digests import stream_key
from fastmle.models.sources import Draws
from fastmle.models.workspace import Program


def arithmetic_seconds(truth, n):
    family = truth.family
    draws = Draws(family, n, stream_key(1, "bench", n, truth.point), truth.sampler)
    plan = plans.Plan(family, draws.kind, plans.Solver(tolerance=plans.STUDY_TOLERANCE), (), detail=True)
    evaluations = 1 + fm.Fit(plan, draws, run(plan, draws, 2000, 1), (2000,)).iterations.mean()
    fields = family.model.likelihood(draws.kind.variant, family.fixed_point)

    def seconds(passes):
        stages = [builtin("transfer.draw"), fields["prepare"], fields["start"], *[fields["evaluate"]] * passes]
        workspace = Program(family, draws.kind.variant, stages, 0, fields).acquire(n)
        draws.feed(workspace, 0, 0)
        return 1 / rate(lambda count: workspace.run(count, np.empty((0, 0))), 0.1, 64)

    return np.interp(evaluations, [1, 8], [seconds(1), seconds(8)])


def main():
    sizes = (10, 50, 1000)
    print("| Study |", " | ".join(f"n = {n}" for n in sizes), "|\n|---|" + "--:|" * len(sizes))
    for name, values in TRUTH.items():
        truth = fm.families[name](**values)
        shares = (arithmetic_seconds(truth, n) * rate(study(truth, n, workers=1), 0.2) for n in sizes)
        print(f"| {name} |", " | ".join(f"{share:.0%}" for share in shares), "|", flush=True)


if __name__ == "__main__":
    main()
