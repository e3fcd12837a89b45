"""Tests of what the zemem command does as a parent. ZEMEM_TESTED_COMMAND names the command."""

import os
import re
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
ZEMEM = os.environ["ZEMEM_TESTED_COMMAND"]
PYTHON = sys.executable
CHECK = [ZEMEM, "check", "--simulate"]
RUN = [ZEMEM, "run", "--simulate", "--check=full", "--error-exitcode=9"]
# Only a hang takes this long, even on a busy machine.
WATCHDOG = 120


@pytest.fixture(autouse=True)
def clean_place(tmp_path, monkeypatch):
    """Each test has a folder of its own, and none of the settings of whoever runs it."""
    for name in list(os.environ):
        if name.startswith(("ZEMEM_", "ZE_", "ONEAPI_", "PYTEST_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PYTHONPATH", f"{HERE / 'programs'}:{HERE.parents[1] / 'python'}")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.chdir(tmp_path)


def environment(**added):
    return {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"} | added


def run(*words, env=None, **options):
    return subprocess.run(
        words, env=environment(**env or {}), capture_output=True, text=True, timeout=WATCHDOG, **options
    )


def script(body, name="program.py"):
    """Gives the words that run a Python program with this body."""
    Path(name).write_text("import os, signal, sys, time\nfrom level_zero import *\n" + textwrap.dedent(body))
    return [PYTHON, name]


def hidden(words):
    """Runs a program as a careless test runner would: its stderr and its status are dropped."""
    return ["sh", "-c", '"$@" 2>/dev/null; exit 0', "sh", *words]


def ids(result):
    return re.findall(r"^zemem: \w+\[([a-z-]+)\]:", result.stderr, re.MULTILINE)


def verdict(result):
    return result.stderr.splitlines()[-1]


def wait_until(condition):
    deadline = time.monotonic() + WATCHDOG
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def compiled(source, name, *flags):
    """Builds a C file that may use Level Zero through one_block.h."""
    Path(f"{name}.c").write_text('#include "one_block.h"\n' + textwrap.dedent(source))
    headers = Path(__file__).parents[1] / "e2e" / "programs"
    subprocess.run(["cc", "-g", f"-I{headers}", f"{name}.c", "-o", name, *flags, "-lze_loader"], check=True)
    return f"./{name}"


def noting_its_log(words):
    """Runs a program so that is_log_gone() can answer."""
    return ["sh", "-c", 'echo "${ZEMEM_RUN_LOGS%%:*}" > log-path; exec "$@"', "sh", *words]


def is_log_gone():
    return not Path(Path("log-path").read_text().strip()).parent.exists()
