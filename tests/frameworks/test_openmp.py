"""What a user of OpenMP's offloading is told."""

import pytest
from harness import CONDA, FULL, ZEMEM, compile_program, execute, first_frame, line_with, place, under_zemem


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    prefix = CONDA / "openmp-compiler"
    flags = ["--gcc-toolchain=/usr", "-fiopenmp", "-fopenmp-targets=spir64", "-O1", "-g", f"-L{prefix}/lib"]
    program = compile_program(prefix / "bin/icpx", "regions.cpp", tmp_path_factory.mktemp("openmp"), *flags)
    return lambda *scenario, **options: under_zemem("openmp-compiler", [program, *scenario], **options)


def at(mark):
    return place("regions.cpp", mark)


def test_a_short_map_fails_the_run_with_the_users_line_first(run):
    outcome = run("short_map", flags=["check"])
    assert (outcome.status, outcome.ids) == (1, ["out-of-bounds"])
    finding = outcome.findings[0]
    assert "kernel short_map::omp_target writes 4 bytes at offset 4064 of a 4064-byte" in finding[0]
    assert first_frame(finding) == f"  at short_map::omp_target {at('store')}"
    assert f"{at('region')}, via omp target [" in line_with(finding, "launched at")
    assert any("map clause" in line for line in finding)
    assert len(finding) <= 12
    run("short_map", "right").assert_silent()


def test_a_mapping_that_never_ends_is_a_leak(run):
    outcome = run("no_exit_data")
    assert (outcome.status, outcome.ids) == (1, ["leak"])
    assert at("enter") in first_frame(outcome.findings[0])
    assert "target exit data" in outcome.findings[0][-1]
    run("no_exit_data", "right").assert_silent()


def test_a_block_that_is_used_after_its_free_is_found(run):
    outcome = run("early_free")
    assert outcome.status == 1
    finding = outcome.finding("use-after-free")
    assert at("late store") in first_frame(finding)
    assert f"{at('free')}, via omp_target_free [" in line_with(finding, "freed at")
    assert "omp_target_free" in finding[-1]
    assert len(finding) <= 12
    run("early_free", "right").assert_silent()


# The runtime keeps a mapped array in shared memory, whose unset bytes are not followed.
def test_a_map_that_copies_nothing_in_gives_nans(run):
    assert run("unset_map", flags=["check"]).out.endswith("nan\n")


@pytest.mark.parametrize("scenario", ["unset_map", "reduction", "constructs"])
def test_correct_regions_pass_all_checks(run, scenario):
    run(scenario, "right", flags=["check"]).assert_passed()


def test_the_runtimes_own_memory_for_a_reduction_is_no_blind_spot(run):
    outcome = run("reduction")
    outcome.assert_silent()
    assert outcome.out == "1024\n"


def test_parallel_reductions_declared_variables_and_critical_sections_compute_right(run):
    outcome = run("constructs")
    outcome.assert_silent()
    assert outcome.out == "2048 9 1\n"


def test_the_notice_of_a_pool_names_openmp(run):
    (line,) = run("short_map", "right", flags=["run"]).lines
    assert line.startswith("zemem: OpenMP's own pool hides") and line.endswith(
        "--sycl-pool=replace shows them"
    )
    run("short_map", "right", flags=["run", "--sycl-pool=keep"]).assert_silent()


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("LIBOMPTARGET_LEVEL_ZERO_MEMORY_POOL", "all,1,4,256"),
        ("LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD", "65536"),
    ],
)
def test_the_users_own_variable_wins_and_its_pool_is_named(run, variable, value):
    outcome = run("early_free", flags=FULL, variables={variable: value})
    assert outcome.status == 0
    (line,) = outcome.lines
    assert "OpenMP's own pool hides" in line and f"without {variable}" in line


def test_a_report_has_each_block_unless_the_pools_are_kept(run, tmp_path):
    def summary(*flags):
        run("short_map", "right", flags=["run", f"--report={tmp_path}/memory.json", *flags]).assert_silent()
        return execute([ZEMEM, "report", tmp_path / "memory.json"]).out

    assert "pool was on" not in summary()
    assert "OpenMP's own pool was on" in summary("--sycl-pool=keep")
