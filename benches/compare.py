"""Compares two saved runs, and exits with 1 if any case slowed: `python -m benches.compare old.json new.json`."""

import argparse
import json
import sys
from pathlib import Path


def rates(path):
    return {each["param"]: each["extra_info"]["per_second"] for each in json.loads(path.read_bytes())["benchmarks"]}


def main():
    parser = argparse.ArgumentParser(prog="python -m benches.compare", description=__doc__)
    parser.add_argument("old", type=Path)
    parser.add_argument("new", type=Path)
    parser.add_argument("--tolerance", type=float, default=0.1, help="the share of throughput that may be lost")
    given = parser.parse_args()
    old, new = rates(given.old), rates(given.new)
    changes = {name: new[name] / old[name] - 1 for name in old if name in new}
    if not changes:
        parser.error("the runs have no case in common")
    for name, change in changes.items():
        flag = "REGRESSION" * (change < -given.tolerance)
        print(f"{name:<50}{old[name]:>16,.1f}{new[name]:>16,.1f}{change:>+8.0%}  {flag}")
    return min(changes.values()) < -given.tolerance


if __name__ == "__main__":
    sys.exit(main())
