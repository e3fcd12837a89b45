"""What any installation by pip must do, from a wheel or from source. The environment is not activated."""

import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import CONDA

SUITE = Path(__file__).parent / "suite" / "test_arrays.py"


def place(mark):
    lines = SUITE.read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(f"# {mark}"))
    return f"({SUITE.name}:{number})"


def test_a_dpnp_suite_fails_exactly_its_planted_tests(venv, run, tmp_path):
    shutil.copy(SUITE, tmp_path)
    pytest_command = [venv / "bin/pytest", "-n", "2", "--junitxml=out.xml"]
    done = run(venv / "bin/zemem", "check", "--simulate", "--", *pytest_command)
    assert done.returncode == 1
    assert "11 failed, 6 passed" in done.stdout
    cases = ElementTree.parse(tmp_path / "out.xml").iter("testcase")
    failures = {case.get("name"): failure.text for case in cases for failure in case.iter("failure")}
    for name in ("test_sum[planted]", "test_sum[planted_again]", "test_planted_without_a_wait"):
        assert failures[name].startswith("zemem: error[out-of-bounds]: dpnp's kernel")
    for case in range(6):
        text = failures[f"test_planted_early_read[{case}]"]
        assert text.startswith("zemem: error[missing-wait]: the host reads") and "wait for its queue" in text
    peak, leak = failures["test_planted_peak"], failures["test_planted_leak"]
    assert f"2 MiB in 1 device block allocated at test_planted_peak {place('peak')}, via dpnp.ones" in peak
    assert f"400 bytes in 1 device block allocated at test_planted_leak {place('leak')}" in leak
    assert re.search(r"highest peaks of device memory =+\n +2 MiB  \S+::test_planted_peak\n", done.stdout)


def test_the_simulator_gets_the_bundled_loader_and_the_engine_of_the_environment(venv, run):
    info = json.loads(run(venv / "bin/zemem", "info", "--simulate", "--json").stdout)
    assert (info["loader"]["bundled"], info["loader"]["version"]) == (True, "1.29.0")
    assert Path(info["simulator"]["engine"]["path"]).is_relative_to(venv)
    assert re.search(r"^loader .*\n  bundled ", run(venv / "bin/zemem", "info", "--simulate").stdout)
    assert (venv / "share/doc/zemem/licenses/level-zero/LICENSE").is_file()


@pytest.fixture
def newer_loader(tmp_path):
    (folder := tmp_path / "newer").mkdir()
    for library in (CONDA / "level-zero-1.21.1/lib").glob("libze_*.so.1"):
        shutil.copy(library, folder)
    return folder


@pytest.mark.parametrize("flags", [[], ["--simulate"]], ids=["real", "simulated"])
def test_a_loader_that_will_do_is_kept_and_one_that_is_too_old_is_not(venv, run, newer_loader, flags):
    command = [venv / "bin/zemem", "run", *flags, "--", "printenv", "LD_LIBRARY_PATH"]
    assert run(*command, LD_LIBRARY_PATH=newer_loader).stdout == f"{newer_loader}\n"
    # Debian 12's loader is too old.
    assert run(*command, LD_LIBRARY_PATH="/own").stdout == f"{venv}/lib/zemem/loader:/own\n"
    assert run(*command[:-2], *command).stdout == f"{venv}/lib/zemem/loader\n"


def test_the_loaders_two_names_are_one_library(venv, run):
    program = """if True:
        import ctypes
        short, full = (ctypes.CDLL(name).zeInit for name in ("libze_loader.so", "libze_loader.so.1"))
        assert ctypes.cast(short, ctypes.c_void_p).value == ctypes.cast(full, ctypes.c_void_p).value
        assert short(0) == 0
    """
    assert (
        run(venv / "bin/zemem", "run", "--simulate", "--", venv / "bin/python", "-c", program).returncode == 0
    )
