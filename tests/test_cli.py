import csv
import io
import json
import math
import os
import shlex
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import fastmle as fm
from fastmle import cli

STUDY = "simulate exponential rate=2 --n 10 --reps 500 --seed 1"
MODULE = [sys.executable, "-m", "fastmle"]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: (cli.main(shlex.split(line)), *capsys.readouterr())


def records(run, line):
    code, out, err = run(f"{line} --format json")
    assert code == 0, err
    return json.loads(out, parse_constant=pytest.fail)


def strict(study):
    return [
        {key: None if isinstance(value, float) and not math.isfinite(value) else value for key, value in each.items()}
        for each in study.records()
    ]


@pytest.mark.parametrize(
    "line",
    [
        "simulate normal mu=-1,0.5 sigma=2 --n 10,30 --reps 1000 --seed 1 --level 0.9",
        "SIMULATE Normal MU=-1, 0.5 Sigma = 2 --N 10, 30 --reps 1e3 --Seed 1 --level 90% --interval WALD",
        "simulate normal --n=10 --n 30 'mu=[-1, .5]' --reps 1_000 sigma=2 --seed 1 --level .9 --target Mu,sigma",
        "simulate normal mu=-1:0.5:1.5, sigma=2 -n 10:30:20 --reps 1000 --seed 1 --level 0.9 --workers 1",
    ],
)
def test_input_as_people_type_it(run, line):
    study = fm.simulate(fm.normal(mu=[-1, 0.5], sigma=2), n=[10, 30], reps=1000, rng=1, confidence_level=0.9)
    assert records(run, line) == strict(study)


@pytest.mark.parametrize(
    ("line", "truth", "settings"),
    [
        ("exponential rate=0.1:0.3:0.1", fm.exponential([0.1, 0.2, 0.3]), {}),
        ("exponential rate=2 --model normal", fm.exponential(2), {"model": fm.normal}),
        ("normal sigma=2 --fix mu=0", fm.normal(0, 2), {"model": fm.normal.fix(mu=0)}),
        ("normal mu=1 sigma=2 --fix mu=0", fm.normal(1, 2), {"model": fm.normal.fix(mu=0)}),
        ("exponential rate=2 --censoring 1", fm.exponential(2), {"censoring": 1}),
        ("exponential rate=2 --censoring 'Exponential(rate=3)'", fm.exponential(2), {"censoring": fm.exponential(3)}),
        ("exponential rate=2 --information sandwich", fm.exponential(2), {"information": "sandwich"}),
        ("exponential rate=2 --interval wald --interval lr", fm.exponential(2), {"intervals": ["wald", "lr"]}),
        (
            "exponential rate=2 --target 'quantile(0.1), max(rate, 1)'",
            fm.exponential(2),
            {"targets": [fm.quantile(0.1), "max(rate, 1)"]},
        ),
    ],
)
def test_options_reach_the_study(run, line, truth, settings):
    expected = strict(fm.simulate(truth, 10, 200, rng=2**53 + 1, **settings))
    assert records(run, f"simulate {line} --n 10 --reps 200 --seed {2**53 + 1}") == expected


def test_the_table_is_the_printed_study(run):
    assert run(STUDY)[:2] == (0, f"{fm.simulate(fm.exponential(2), 10, 500, rng=1)}\n")


def test_a_random_seed_is_reported_and_repeats_the_run(run):
    line = "simulate exponential rate=2 --n 10 --reps 100 --format csv"
    _, out, err = run(line)
    assert run(f"{line} --seed {err.split()[-1]}")[1] == out


def test_csv_keeps_numbers_and_holds_no_formula(run):
    out = run(f"{STUDY} --target=-rate --target=+rate --format csv")[1]
    assert [each["target"] for each in csv.DictReader(io.StringIO(out))] == ["'-rate", "'+rate"]
    expected = fm.simulate(fm.exponential(2), 10, 500, rng=1, targets=["-rate", "+rate"]).to_pandas()
    found = pd.read_csv(io.StringIO(out))
    pd.testing.assert_frame_equal(found.drop(columns="target"), expected.drop(columns="target"), rtol=1e-12, atol=0)


def test_infinities_are_numbers_in_csv_and_null_in_json(run):
    line = "simulate normal mu=0 sigma=1 --n 10 --reps 50 --seed 1 --target '1/mu^2' --target '0-1/mu^2'"
    out = run(f"{line} --format csv")[1]
    assert [each["truth"] for each in csv.DictReader(io.StringIO(out))] == ["Inf", "-1e999"]
    assert list(map(float, pd.read_csv(io.StringIO(out))["truth"])) == [np.inf, -np.inf]
    assert [each["truth"] for each in records(run, line)] == [None, None]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "give a command"),
        ("simulat", "did you mean 'simulate'"),
        ("simulate", "required: family"),
        ("simulate gama shape=1 rate=1 --n 5", "did you mean 'gamma'"),
        ("simulate gamma shap=1 rate=1 --n 5", "did you mean 'shape'"),
        ("simulate gamma shape=1 --n 5", "needs a value for rate"),
        ("simulate gamma shape=1 rate=1", "--n 10,30,100"),
        ("simulate gamma 1 1 --n 5", "NAME=VALUE"),
        ("simulate gamma shape=-1 rate=1 --n 5", "must lie in"),
        ("simulate normal mu=0,05 sigma=1 --n 5", "ambiguous"),
        (f"{STUDY} rate=3", "given twice"),
        (f"{STUDY} --n 1,000", "ambiguous"),
        (f"{STUDY} --n 2,500", "ambiguous"),
        (f"{STUDY} --n 10,000,000", "ambiguous"),
        (f"{STUDY} --n 10 30", "with commas"),
        (f"{STUDY} --n 10,,30", "must be one number"),
        (f"{STUDY} --n 2.5", "whole number"),
        (f"{STUDY} --n 1:1e12", "at most 100,000 cells"),
        (f"{STUDY} --n 9:5", "must rise"),
        (f"{STUDY} --n 10:20:100", "FIRST:LAST:STEP"),
        (f"{STUDY} --reps 1,000,000", "without commas"),
        (f"{STUDY} --reps 0", "at least 1"),
        (f"{STUDY} --seed -1", "--seed must be at least 0"),
        (f"{STUDY} --level 95", "between 0 and 1"),
        (f"{STUDY} --intervals lr", "did you mean '--interval'"),
        (f"{STUDY} --interval wold", "did you mean 'wald'"),
        (f"{STUDY} --format jsn", "did you mean 'json'"),
        (f"{STUDY} --target 'open(\"file\")'", "cannot use"),
        (f"{STUDY} --censoring soon", "--censoring"),
        (f"{STUDY} --plot-kind qq", "needs --plot"),
        ("families gamma", "unexpected"),
    ],
)
def test_bad_input_is_one_line_and_code_2(run, line, message):
    code, out, err = run(line)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert message in err


@pytest.mark.parametrize(
    ("options", "missing", "message"),
    [
        ("--plot absent/a.png", None, "cannot write"),
        ("--plot a.pgn", None, "picture format"),
        ("--plot a.png --plot-kind histgram", None, "did you mean 'histogram'"),
        ("--plot a.png", "matplotlib", "[plot]"),
        ("--scheduler unused", "distributed", "[dask]"),
    ],
)
def test_what_would_fail_afterwards_is_refused_first(run, monkeypatch, options, missing, message):
    monkeypatch.setattr(fm, "simulate", lambda **_: pytest.fail("the study ran"))
    if missing:
        monkeypatch.setitem(sys.modules, missing, None)
    code, _, err = run(f"{STUDY} {options}")
    assert code == 2
    assert message in err


def test_a_plot_is_saved_beside_the_table(run, tmp_path):
    assert run(f"{STUDY} --plot a.PNG")[:2] == run(STUDY)[:2]
    assert (tmp_path / "a.PNG").read_bytes().startswith(b"\x89PNG")


def test_families_and_version(run):
    assert [line.split()[0] for line in run("families")[1].splitlines()] == ["family", *fm.families]
    assert {"family": "bernoulli", "parameters": "p in (0, 1)"} in records(run, "families")
    assert run("--version")[1].split()[0] == "fastmle"


def test_the_examples_in_help_are_valid(run, monkeypatch):
    shown = subprocess.run([sys.executable, "-X", "importtime", *MODULE[1:], "--help"], capture_output=True, text=True)
    assert not {"numba", "scipy", "matplotlib"} & {line.split()[-1] for line in shown.stderr.splitlines()}
    examples = [line.removeprefix("  fastmle ") for line in shown.stdout.splitlines() if line.startswith("  fastmle ")]
    study = fm.simulate(fm.exponential(2), 10, 50)
    monkeypatch.setattr(fm, "simulate", lambda **_: study)
    assert [run(each)[0] for each in examples] == [0] * 5


def test_a_checkpoint_supplies_its_seed_and_is_extended(run):
    line = "simulate exponential rate=2 --n 10"
    records(run, f"{line} --reps 100 --seed 7 --checkpoint saved")
    assert records(run, f"{line} --reps 300 --checkpoint saved") == records(run, f"{line} --reps 300 --seed 7")


def test_a_scheduler_does_the_work(run):
    from distributed import LocalCluster

    with LocalCluster(n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None) as local:
        assert records(run, f"{STUDY} --scheduler {local.scheduler_address}") == records(run, STUDY)
        assert local.scheduler.n_tasks > 0


def test_a_broken_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*MODULE, "families"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_ctrl_c_is_quiet(run, monkeypatch):
    simulate = fm.simulate
    monkeypatch.setattr(
        fm, "simulate", lambda **given: simulate(**given, progress=lambda *_: signal.raise_signal(signal.SIGINT))
    )
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores the signal
    code, out, err = run(f"{STUDY} --reps 1e10")
    signal.signal(signal.SIGINT, before)
    assert (code, out, err) == (130, "", "fastmle: interrupted\n")
