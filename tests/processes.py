"""Running a script as a user would, in a process of its own."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import fastmle

# `bits` differs if any figure does, by as little as one bit.
PRELUDE = """\
import hashlib, os, signal, sys, threading, time
import numpy as np
import fastmle as fm

def bits(study):
    return hashlib.sha256(repr((study.seed, study.records(), study.test_records())).encode()).hexdigest()
"""


def figures(study):
    return repr((study.seed, study.records(), study.test_records()))


def copy_package(folder):
    """A script in this folder imports the copy."""
    shutil.copytree(Path(fastmle.__file__).parent, folder / "fastmle", ignore=shutil.ignore_patterns("__pycache__"))


def start(folder, script, *arguments, prelude=PRELUDE, **environment):
    path = folder / f"script_{len(list(folder.glob('script_*.py')))}.py"
    path.write_text(prelude + textwrap.dedent(script))
    return subprocess.Popen(
        [sys.executable, path, *map(str, arguments)],
        cwd=folder,
        env=os.environ | {name: str(value) for name, value in environment.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process, status=0):
    try:
        output, errors = process.communicate(timeout=300)
    finally:
        process.kill()
    assert process.returncode == status, errors
    return subprocess.CompletedProcess(process.args, status, output, errors)


def run(folder, script, *arguments, status=0, **options):
    return finish(start(folder, script, *arguments, **options), status)
