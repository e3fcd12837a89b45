"""What the manylinux wheel promises beyond an installation from source."""

import json
import re

import pytest
from conftest import CONDA, ROOT

SYSTEM_LIBRARIES = {"ld-linux-x86-64", "libc", "libdl", "libgcc_s", "libm", "libpthread", "librt", "libz"}


@pytest.fixture
def binaries(venv):
    return [venv / "bin/zemem", *(path for path in (venv / "lib/zemem").rglob("*") if path.is_file())]


def test_it_needs_only_glibc_2_28(binaries, run):
    bundled = {path.name for path in binaries}
    for binary in binaries:
        headers = run("objdump", "--private-headers", binary).stdout
        assert all(int(minor) <= 28 for minor in re.findall(r"GLIBC_2\.(\d+)", headers)), binary
        needed = set(re.findall(r"NEEDED +(\S+)", headers))
        assert {name.partition(".")[0] for name in needed - bundled} <= SYSTEM_LIBRARIES, binary
        assert "libstdc++.so.6" not in needed or binary.parent.name == "loader", binary
        search_path = [part for paths in re.findall(r"PATH +(\S+)", headers) for part in paths.split(":")]
        assert all(part.startswith("$ORIGIN") for part in search_path), binary


def test_it_has_each_licence_and_no_engine(venv, binaries):
    licenses = {path.name for path in (venv / "share/doc/zemem/licenses").iterdir()}
    assert licenses >= {"elfutils", "libunwind", "liblzma", "level-zero", "libstdcxx", "fmt", "spdlog"}
    assert not [path for path in binaries if "ocl" in path.name]


def test_the_loader_gets_a_cpp_library_only_if_the_usual_one_is_too_old(venv, run):
    old = CONDA / "libstdcxx-9/lib"
    info = json.loads(run(venv / "bin/zemem", "info", "--simulate", "--json", LD_LIBRARY_PATH=old).stdout)
    assert info["loader"]["bundled"] and info["devices"]
    assert "cpp-library" not in run(venv / "bin/zemem", "env", "--simulate").stdout


@pytest.mark.parametrize("version", ["3.10", "3.14t", "3.15"])
def test_the_same_wheel_works_with_other_pythons(version, venv, run, tmp_path):
    (wheel,) = (ROOT / "build/wheel/dist").glob("*.whl")
    own = tmp_path / "an environment"
    assert run(CONDA / f"python-{version}/bin/python", "-m", "venv", "--without-pip", own).returncode == 0
    assert (
        run(venv / "bin/pip", "--python", own / "bin/python", "install", "--no-index", wheel).returncode == 0
    )
    program = """if True:
        import level_zero, zemem
        with zemem.measure() as measured:
            block = level_zero.allocate_on_device(123)
        level_zero.free(block)
        print(*measured.live_sites)
    """
    command = [own / "bin/zemem", "check", "--simulate", "--", own / "bin/python", "-B", "-c", program]
    done = run(*command, PYTHONPATH=ROOT / "tests/check/programs")
    assert done.returncode == 0
    assert done.stdout.startswith(
        "123 bytes in 1 device block allocated at allocate_on_device (level_zero.py:"
    )
