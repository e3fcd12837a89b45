"""What a user of Kokkos is told. A stand-in takes its place."""

import pytest
from harness import CONDA, PROGRAMS, compile_program, first_frame, line_with, place, under_zemem

in_each_space = pytest.mark.parametrize("space", ["device", "shared"])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    prefix = CONDA / "sycl"
    flags = ["--gcc-toolchain=/usr", "-fsycl", "-O1", "-g", "-isystem", prefix / "include", f"-L{prefix}/lib"]
    flags.append(f"-I{PROGRAMS}/stand_in/core/src")
    program = compile_program(prefix / "bin/icpx", "views.cpp", tmp_path_factory.mktemp("kokkos"), *flags)
    return lambda *scenario, **options: under_zemem("sycl", [program, *scenario], **options)


def at(mark):
    return place("views.cpp", mark)


@in_each_space
def test_an_overrun_has_the_users_launch_and_the_views_label(run, space):
    outcome = run("overrun", space)
    assert (outcome.status, outcome.ids) == (1, ["out-of-bounds"])
    finding = outcome.findings[0]
    assert "kernel scale::lambda writes" in finding[0]
    assert 'the View "pressure"' in finding[1]
    assert at("store") in first_frame(finding)
    assert line_with(finding, "launched at").startswith(
        f"  launched at scale {at('launch')}, via Kokkos::parallel_for"
    )
    assert at("allocation") in line_with(finding, "allocated at")
    assert "extents" in finding[-1]
    assert len(finding) <= 12
    run("overrun", space, "right").assert_silent()


def test_a_launch_that_sycl_held_back_is_marked(run):
    finding = run("held_back", "device").finding("out-of-bounds")
    assert "SYCL held the kernel back" in finding[1]
    assert at("late store") in first_frame(finding)


@in_each_space
def test_a_freed_view_still_has_its_label(run, space):
    finding = run("stale", space).finding("use-after-free")
    assert 'the View "pressure"' in finding[1]
    assert len(finding) <= 12


@in_each_space
def test_a_leak_has_its_label_with_basic_checks_too(run, space):
    finding = run("leak", space, flags=["run", "--error-exitcode=1"]).finding("leak")
    assert any('the View "energy"' in line for line in finding)
    assert "Kokkos::finalize" in finding[-1]
