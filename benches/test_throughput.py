"""fastmle's side of every case, for pytest-benchmark: `pytest benches --benchmark-json run.json`."""

import pytest

from benches.cases import all_cases
from benches.timing import calibrate

CASES = {f"{case.group}: {case.name}": case for case in all_cases()}


@pytest.mark.parametrize("name", CASES)
def test_throughput(benchmark, name):
    case = CASES[name]
    count, _ = calibrate(case.ours, 0.2)
    benchmark.group = case.group
    benchmark.pedantic(case.ours, (count,), rounds=3)
    benchmark.extra_info["per_second"] = count / benchmark.stats["min"]
    assert benchmark.stats["rounds"] == 3
