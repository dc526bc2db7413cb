"""Prints fastmle beside its peers, timed in one run: `python -m benches [group or word ...]`."""

import argparse
import statistics

from benches.cases import all_cases
from benches.timing import rate

# The array peers work in batches of up to this many replicates, so a shorter run would be unfair to them.
_LEAST = {"n=10": 100_000, "n=50": 20_000, "n=1000": 1000}


def main():
    parser = argparse.ArgumentParser(prog="python -m benches", description=__doc__)
    parser.add_argument(
        "words", nargs="*", help="studies, families, models, fits, inference, scaling, or part of a name"
    )
    parser.add_argument("--seconds", type=float, default=0.4, help="the length of each timed run")
    given = parser.parse_args()
    print("| Work | fastmle, a second | Best peer | Peer, a second | Ratio | Target |\n|---|--:|---|--:|--:|--:|")
    study_ratios = []
    for case in all_cases():
        if given.words and not any(word == case.group or word in case.name for word in given.words):
            continue
        least = _LEAST[case.name.split()[-1]] if case.group == "studies" else 2 if case.group == "models" else 1
        ours = rate(case.ours, given.seconds)
        theirs, peer = max((rate(run, given.seconds, least), name) for name, run in case.rivals.items())
        ratio = ours / theirs
        study_ratios += [ratio] * (case.group == "studies")
        cells = case.name, _figure(ours), peer, _figure(theirs), _figure(ratio), _figure(case.target)
        print("|", " | ".join(cells), "(missed) |" if ratio < case.target else "|", flush=True)
    if study_ratios:
        print(f"\nGeometric mean over the studies: {statistics.geometric_mean(study_ratios):.1f} (target 5)")


def _figure(value):
    return f"{float(f'{value:.3g}'):,.10g}"


if __name__ == "__main__":
    main()
