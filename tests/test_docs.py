import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from fastmle import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page, language="python"):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.filterwarnings("ignore::fastmle.FitWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for example in examples(page):
        exec(compile(example, page.name, "exec"), namespace)


@pytest.mark.parametrize("line", "".join(examples(ROOT / "docs" / "cli.md", "sh")).splitlines())
def test_the_command_lines_run(line, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert cli.main(shlex.split(line)[1:]) == 0
    assert capsys.readouterr().out


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_the_r_examples_run(tmp_path):
    def run(code):
        (script := tmp_path / "script.R").write_text(code)
        environment = os.environ | {"RETICULATE_PYTHON": sys.executable}
        return subprocess.run(["Rscript", script], env=environment, capture_output=True, text=True, timeout=300)

    if run('library(survival); stopifnot(reticulate::import("numpy")$sum(matrix(1:4, 2)) == 10)').returncode:
        pytest.skip("R lacks survival, or a reticulate that suits this Python and NumPy")
    result = run("".join(examples(ROOT / "docs" / "r.md", "r")))
    assert result.returncode == 0 and "weibull fits" in result.stdout, result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_example_is_in_a_language_that_is_not_run(page):
    assert set(re.findall(r"^```(\w+)", page.read_text("utf-8"), re.MULTILINE)) <= {"python", "sh", "r", "text"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([\w./-]+\.\w+)(?:#[\w-]+)?\)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
