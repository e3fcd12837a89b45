"""Every block is seen on each version of SYCL's runtime, with each adapter that it has."""

import pytest
from harness import CONDA, FULL, PROGRAMS, compile_program, first_frame, line_with, place, under_zemem

ENVIRONMENTS = {"2025.1": "dpnp-0.17", "2025.3": "sycl", "2026.2": "dpnp"}
RUNTIMES = [("2025.1", 1), ("2025.3", 1), ("2025.3", 2), ("2026.2", 1), ("2026.2", 2)]
on_each_runtime = pytest.mark.parametrize(("version", "adapter"), RUNTIMES)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    programs = {}

    def run_on(version, adapter, *scenario, **options):
        prefix = CONDA / ENVIRONMENTS[version]
        if version not in programs:
            flags = [
                "-std=c++17",
                "-g1",
                "-DSYCL_DISABLE_FSYCL_SYCLHPP_WARNING",
                "-Wno-deprecated-declarations",
            ]
            flags += [
                "-isystem",
                prefix / "include",
                f"-L{prefix}/lib",
                f"-Wl,-rpath-link,{prefix}/lib",
                "-lsycl",
            ]
            programs[version] = compile_program("g++", "usm.cpp", tmp_path_factory.mktemp("usm"), *flags)
        return under_zemem(ENVIRONMENTS[version], [programs[version], *scenario], adapter=adapter, **options)

    return run_on


@on_each_runtime
def test_a_small_leak_is_seen_as_itself(run, version, adapter):
    outcome = run(version, adapter, "leak")
    assert (outcome.status, outcome.ids) == (1, ["leak"])
    assert "100 bytes of device memory" in outcome.findings[0][0]
    assert place("usm.cpp", "allocation") in first_frame(outcome.findings[0])
    assert "own pool" not in outcome.err
    run(version, adapter, "leak", "right").assert_silent()


@on_each_runtime
def test_a_second_free_is_found_before_sycl_throws(run, version, adapter):
    for scenario, mark in ("free_twice", "again"), ("free_twice_in_context", "in context"):
        outcome = run(version, adapter, scenario)
        assert outcome.status != 0 and outcome.ids == ["double-free"]
        assert place("usm.cpp", mark) in first_frame(outcome.findings[0])
        assert place("usm.cpp", "free") in line_with(outcome.findings[0], "freed at")
    run(version, adapter, "free_twice", "right").assert_silent()


@pytest.mark.parametrize(("version", "adapter"), RUNTIMES[1:])
def test_stream_ordered_allocation_is_silent(run, version, adapter):
    for flags in ["run", "--error-exitcode=1"], FULL:
        outcome = run(version, adapter, "stream_ordered", flags=flags, variables={"ZEMEM_SIM_DELAY": "20"})
        outcome.assert_silent()
        assert outcome.out == "3\n"
    outcome = run(version, adapter, "stream_ordered", "exit")
    (line,) = outcome.lines
    assert outcome.status == 0 and "may or may not be leaks: SYCL keeps a block after async_free" in line


@on_each_runtime
def test_slabs_are_named_in_the_verdict_and_are_no_leaks(run, version, adapter):
    outcome = run(version, adapter, "leak", flags=["check", "--sycl-pool=keep"])
    assert (outcome.status, outcome.ids) == (0, [])
    assert "SYCL's own pool hides" in outcome.lines[-1]


def test_a_switch_that_is_ignored_is_not_trusted(run):
    """This adapter takes only 1 and true, where the others take any value."""
    outcome = run(
        "2026.2", 2, "leak", flags=["check"], variables={"UR_L0_DISABLE_USM_ALLOCATOR": "yes please"}
    )
    assert (outcome.status, outcome.ids) == (0, [])
    assert "SYCL's own pool hides" in outcome.lines[-1]
    assert "without UR_L0_DISABLE_USM_ALLOCATOR" in outcome.lines[-1]


@pytest.fixture
def old_loader(tmp_path):
    (tmp_path / "libze_loader.so.1").symlink_to("/usr/lib/x86_64-linux-gnu/libze_loader.so.1")
    if b"zeDeviceGetRootDevice" in (tmp_path / "libze_loader.so.1").read_bytes():
        pytest.skip("this system's loader is new enough")
    return tmp_path


@pytest.mark.parametrize(("environment", "flags"), [("dpnp", ["run"]), ("dpnp-0.17", FULL)])
def test_a_loader_that_is_too_old_is_named(environment, flags, old_loader):
    """With it, the newer runtime crashes and the older one finds no GPU."""
    command = ["python", "-c", "import dpctl; dpctl.get_devices()"]
    first, second = under_zemem(environment, command, flags, loader=old_loader).lines[:2]
    assert "loader is too old for SYCL" in first and "version 1." in first
    assert "conda-forge's level-zero" in second


def test_the_verdict_names_an_old_loader_whose_notice_pytest_has_captured(old_loader):
    command = ["pytest", "-q", "-p", "no:cacheprovider", PROGRAMS / "users_tests.py"]
    (verdict,) = under_zemem("dpnp", command, ["check"], loader=old_loader).lines
    assert "died of signal" in verdict and "loader is too old for SYCL" in verdict
    assert "version 1." in verdict and "conda-forge's level-zero" in verdict


@pytest.mark.parametrize("delay", ["0", "20000"])
def test_dpctls_roll_misses_a_wait_in_the_old_version_alone(delay):
    def check(environment):
        command = ["python", PROGRAMS / "rolled_sum.py"]
        return under_zemem(environment, command, ["check"], variables={"ZEMEM_SIM_DELAY": delay})

    old = check("dpnp-0.17")
    assert (old.status, set(old.ids)) == (1, {"missing-wait"})
    assert place("rolled_sum.py", "roll") in first_frame(old.findings[0])
    assert place("rolled_sum.py", "sum") in line_with(old.findings[0], "launched at")
    new = check("dpnp")
    new.assert_passed()
    assert new.out == "100000\n"
