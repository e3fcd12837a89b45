"""Runs a program of programs/ under zemem, in one of the environments that `run` has installed."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
PROGRAMS = HERE / "programs"
CONDA = HERE.parent.parent / "build" / "conda"
LOADER = CONDA / "level-zero-1.29.0" / "loader-only"
ZEMEM = os.environ["ZEMEM_TESTED_COMMAND"]
# The checks of `zemem check`, with each finding printed as it comes and no verdict.
FULL = ["run", "--check=full", "--kernel-checks=all", "--fill=nan", "--error-exitcode=1"]

on_both_adapters = pytest.mark.parametrize("adapter", [1, 2], ids=["v1", "v2"])


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    def __repr__(self):
        return f"status {self.status}\n{self.out}\n{self.err}"

    @property
    def findings(self):
        """Each as a list of its lines."""
        texts = re.findall(r"^zemem: \w+\[[a-z-]+\]: .*(?:\n  .*)*", self.err, re.MULTILINE)
        return [text.splitlines() for text in texts]

    @property
    def ids(self):
        return [re.search(r"\[(.*?)\]", lines[0])[1] for lines in self.findings]

    @property
    def lines(self):
        """All that zemem has printed."""
        return "\n".join(re.findall(r"^zemem[: ].*(?:\n  .*)*", self.err, re.MULTILINE)).splitlines()

    @property
    def printed(self):
        """The lines of stdout, without the one in which oneMKL says that it does not use its tuned code."""
        return [
            line for line in self.out.splitlines() if not line.startswith("MKL Warning: Incompatible OpenCL")
        ]

    def finding(self, id):
        assert id in self.ids, self
        return self.findings[self.ids.index(id)]

    def assert_passed(self):
        """For `zemem check`: it has seen kernels run, and has found nothing."""
        assert (self.status, self.findings) == (0, []), self
        assert re.search(r"^zemem: check passed: .* [1-9][\d,]* launch", self.err, re.MULTILINE), self

    def assert_silent(self):
        assert (self.status, self.lines) == (0, []), self


def execute(command, env=None, timeout=280):
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=timeout)
    print(done.stdout, done.stderr, sep="\n")
    return Outcome(done.returncode, done.stdout, done.stderr)


def under_zemem(environment, command, flags=FULL, adapter=1, variables=None, loader=LOADER, timeout=280):
    prefix = CONDA / environment
    env = {
        "HOME": os.environ.get("HOME", "/"),
        "PATH": f"{prefix}/bin:/usr/bin:/bin",
        "LD_LIBRARY_PATH": f"{loader}:{prefix}/lib",
        "SYCL_UR_USE_LEVEL_ZERO_V2": str(adapter - 1),
        "XDG_CACHE_HOME": str(CONDA.parent / "cache"),
        "PYTHONPYCACHEPREFIX": str(CONDA / "pycache"),
        **(variables or {}),
    }
    return execute([ZEMEM, *flags, "--simulate", "--", *command], env, timeout)


def compile_program(compiler, source, folder, *flags):
    program = folder / Path(source).stem
    subprocess.run([compiler, "-Wall", "-Werror", PROGRAMS / source, "-o", program, *flags], check=True)
    return program


def place(source, mark):
    """As a frame ends, "(file:line)", for the line of that source that has this comment."""
    lines = (PROGRAMS / source).read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith((f"# {mark}", f"// {mark}")))
    return f"({source}:{number})"


def first_frame(finding):
    """The first line of a finding that names any code."""
    return next(line for line in finding if re.match(r"  (\w+ )?at ", line))


def line_with(finding, start):
    (line,) = (line for line in finding if line.startswith("  " + start))
    return line
