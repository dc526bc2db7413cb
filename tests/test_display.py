import html
import re
import unicodedata
from xml.etree import ElementTree

import numpy as np
import pytest

import fastmle as fm
from fastmle.study.rounding import with_error

MARKUP = "<script>alert('a & b')</script> $x$"


def columns(text):
    return max(sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in line) for line in text.splitlines())


def tables(shown):
    """Each HTML table, as dicts by header."""
    found = []
    for table in ElementTree.fromstring(shown._repr_html_()).iter("table"):
        header, *rows = (["".join(cell.itertext()) for cell in row] for row in table.iter("tr"))
        found.append([dict(zip(header, row, strict=True)) for row in rows])
    return found


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (0.95123, 0.00021, "0.9512(2)"),
        (0.95123, 0.00097, "0.951(1)"),
        (-0.00001, 0.002, "0.000(2)"),
        (1234.0, 56.0, "1.23(6)e3"),
        (-3.21e-40, 4e-42, "-3.21(4)e-40"),
        (2.0, 97.0, "0(1)e2"),
        (np.nan, np.nan, "-"),
        (-np.inf, np.nan, "-inf"),
        (1.5, 0.0, "1.500"),
    ],
)
def test_a_figure_is_rounded_to_its_error(value, error, text):
    assert with_error(value, error) == text


@pytest.mark.parametrize("reps", [20, 200_000])
def test_printed_figures_are_the_records(reps):
    study = fm.simulate(fm.exponential(rate=2), n=[5, 40], reps=reps, rng=1)
    (table,) = tables(study)
    for row, record in zip(table, study.records(), strict=True):
        assert re.fullmatch(r"[01]\.\d{3,}(\(\d+\))?", row["coverage"])
        assert float(row["coverage"].partition("(")[0]) == pytest.approx(record["coverage"], abs=5.1e-4)
        for header, name in {"n": "n", "emp. se": "empirical_se", "asym. se": "asymptotic_se", "rmse": "rmse"}.items():
            assert float(row[header]) == pytest.approx(record[name], rel=5e-4)
        assert list(row.values()) in [line.split() for line in str(study).splitlines()]


@pytest.mark.parametrize("rate", [1e-120, 1.0, 1.23456789e120])
@pytest.mark.parametrize("label", ["x" * 300, "長" * 120, "a\x1b[2J\r\nb\u202e"])
def test_tables_fit_and_hold_no_control_characters(rate, label):
    study = fm.simulate(
        fm.exponential(rate=rate * np.array([1, 2, 3])),
        n=10,
        reps=50,
        rng=1,
        targets={label: "1 / rate"},
        estimators={f"{label} one": "bias_corrected", f"{label} two": "bias_corrected"},
        tests={label: {"rate": rate}},
    )
    text = str(study)
    assert columns(text) <= 100
    assert text.replace("\n", "").isprintable()
    assert len({row["method"] for row in tables(study)[0]}) == 3
    assert all(row["width"] in text for row in tables(study)[0])


def test_a_large_grid_is_one_table_that_owns_up_to_what_it_hides():
    study = fm.simulate(fm.bernoulli(p=np.arange(1, 1001) / 1001), n=10, reps=50, rng=1)
    (table,), records, text = tables(study), study.records(), str(study)
    assert [int(row["boundary"]) for row in table] == [each["boundary"] for each in records[:200]]
    assert f"800 more rows, {sum(each['boundary'] > 0 for each in records[200:])} of them" in text
    assert columns(text) <= 100
    assert len(text.splitlines()) < 220


def test_many_targets_are_rows():
    study = fm.simulate(fm.exponential(rate=1), n=10, reps=20, rng=1, targets=[f"rate+{i}" for i in range(800)])
    (table,) = tables(study)
    assert [(row["target"], row["truth"]) for row in table] == [(f"rate+{i}", str(i + 1)) for i in range(200)]
    assert "600 more rows" in str(study)


@pytest.mark.parametrize("share", [0.5, 1.0])
def test_coverage_over_all_replicates_is_shown_when_it_differs(share):
    def draw(rng, size):
        return np.where(rng.random((size[0], 1)) < share, 1.0, rng.normal(size=size))

    study = fm.simulate(fm.generator(draw, mu=0, sigma=1), n=20, reps=400, model=fm.normal, rng=1, targets="mu")
    ((row,),), (record,) = tables(study), study.records()
    assert float(row["cov. all"].partition("(")[0]) == pytest.approx(record["coverage_all"], abs=5.1e-4)
    assert f"{record['no_mle']} without an MLE" in str(study)
    assert "cov. all" not in str(fm.simulate(fm.exponential(rate=1), n=20, reps=400, rng=1))


def test_labels_are_escaped_in_html():
    study = fm.simulate(fm.exponential(rate=1), 10, 20, targets={MARKUP: "rate"}, estimators={"<i>": "bias_corrected"})
    root = ElementTree.fromstring(study._repr_html_())
    assert MARKUP in "".join(root.itertext())
    assert not {"script", "i"} & {each.tag for each in root.iter()}
    assert "$x$" not in html.unescape(study._repr_html_())


def test_a_fit_shows_its_estimates_and_a_batch_its_shape():
    assert tables(fm.fit(fm.exponential, [1, 2, 2, 3])) == [[{"parameter": "rate", "estimate": "0.5", "se": "0.25"}]]
    batch = fm.fit(fm.exponential, np.ones((1200, 4)))
    assert "1,200 samples, n = 4" in str(batch)
    assert "1,200 samples, n = 4" in batch._repr_html_()
    with pytest.warns(fm.FitWarning):
        assert str(fm.fit(fm.normal, [1, 1, 1])) == "normal fit, n = 3: NO_MLE"


def test_an_estimate_is_printed_to_within_its_standard_error():
    fit = fm.fit(fm.normal, 1_000_000_123 + np.array([-1.0, 0.25, 1.5]))
    assert str(fit).splitlines()[2].split()[:2] == ["mu", "1000000123.25"]


def test_true_values_are_not_rounded_to_others():
    assert "p = 0.9999999, from" in str(fm.simulate(fm.bernoulli(0.9999999), 10, 10, rng=1))
    text = str(fm.simulate(fm.normal([1e9 + 0.001, 1e9 + 0.002], 1), 10, 10, rng=1, targets=["mu"]))
    assert "1000000000.001" in text and "1000000000.002" in text
