"""What CMake tells a packager, and a user whose system lacks something."""

import json

import pytest
from conftest import ROOT


@pytest.fixture
def configure(run):
    return lambda *options: run("cmake", "-S", ROOT, "-B", "build", "-G", "Ninja", *options)


def test_all_missing_packages_are_named_at_once(configure):
    done = configure("-DCMAKE_DISABLE_FIND_PACKAGE_CLI11=ON", "-DCMAKE_DISABLE_FIND_PACKAGE_spdlog=ON")
    assert done.returncode == 1
    assert "sudo apt-get install libspdlog-dev libcli11-dev\n" in done.stderr


def test_another_processor_is_refused(configure):
    done = configure("-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_SYSTEM_PROCESSOR=aarch64")
    assert done.returncode == 1
    assert "only on Linux on x86-64" in done.stderr and "aarch64" in done.stderr


def test_without_micromamba_the_build_says_that_it_has_no_loader(configure):
    done = configure("-DZEMEM_BUNDLE_LOADER=ON", "-DCMAKE_IGNORE_PATH=/usr/local/bin")
    assert done.returncode == 0
    assert "zemem will bundle no Level Zero loader" in done.stderr


@pytest.mark.parametrize("libdir", [None, "lib/x86_64-linux-gnu"])
def test_a_packager_can_move_the_libraries_and_leave_parts_out(libdir, configure, tmp_path):
    options = ["-DCMAKE_INSTALL_PREFIX=/usr", "-DZEMEM_SIMULATOR=OFF", "-DZEMEM_SAMPLES=OFF"]
    assert configure(*options, *([f"-DCMAKE_INSTALL_LIBDIR={libdir}"] if libdir else [])).returncode == 0
    rules = "".join(path.read_text() for path in tmp_path.glob("build/**/cmake_install.cmake"))
    assert f"/{libdir or 'lib'}/zemem/libzemem_layer.so" in rules
    assert "libzemem_simulator" not in rules and "levelZeroAlloc" not in rules
    commands = json.loads((tmp_path / "build/compile_commands.json").read_text())
    assert any(f'FROM_BINDIR=\\"../{libdir or "lib"}\\"' in entry["command"] for entry in commands)
