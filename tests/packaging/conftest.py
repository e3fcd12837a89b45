"""Tests of how zemem is built and installed. .ci/check-wheel runs them.

ZEMEM_TESTED_VENV names a virtual environment that has zemem, dpnp and pytest-xdist.
"""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CONDA = ROOT / "build" / "conda"


@pytest.fixture
def venv():
    return Path(os.environ["ZEMEM_TESTED_VENV"])


@pytest.fixture
def run(tmp_path):
    """Runs a command as a new user would: in an empty folder, and with no variable but HOME and PATH."""

    def run(*command, **variables):
        env = {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"} | {k: str(v) for k, v in variables.items()}
        done = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True, timeout=600)
        print(done.stdout, done.stderr)
        return done

    return run
