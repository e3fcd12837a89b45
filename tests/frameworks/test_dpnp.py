"""What a user of dpnp's and dpctl's wheels is told."""

import re
import shutil

import pytest
from harness import (
    CONDA,
    FULL,
    PROGRAMS,
    ZEMEM,
    execute,
    first_frame,
    line_with,
    on_both_adapters,
    place,
    under_zemem,
)


def run(*scenario, **options):
    return under_zemem("dpnp", ["python", PROGRAMS / "arrays.py", *scenario], **options)


def at(mark):
    return place("arrays.py", mark)


@on_both_adapters
def test_a_correct_program_is_silent(adapter):
    outcome = run("two_lines", adapter=adapter)
    outcome.assert_silent()
    assert outcome.out == "90\n"


def test_the_advice_for_dpnps_known_bug_has_a_suppression_that_works(tmp_path):
    advice = run("mask").finding("out-of-bounds")[-1]
    (tmp_path / "rules").write_text(re.search(r"known bug in dpnp.* line '(.*)'", advice)[1])
    run("mask", flags=[*FULL, f"--suppressions={tmp_path}/rules"]).assert_silent()


def test_a_process_that_only_lists_the_devices_gets_no_finding():
    script = f"python {PROGRAMS}/arrays.py two_lines && python -m dpctl -f"
    outcome = under_zemem("dpnp", ["sh", "-c", script], ["check"])
    (verdict,) = outcome.lines
    assert outcome.status == 0 and verdict.endswith("started SYCL and allocated nothing.")


def test_single_bytes_that_the_user_loses_are_leaks():
    outcome = run("lost_single_bytes")
    assert (outcome.status, outcome.ids) == (1, ["leak", "leak"])
    frames = " ".join(first_frame(finding) for finding in outcome.findings)
    assert at("byte") in frames and at("element") in frames
    run("lost_single_bytes", "right").assert_silent()


def test_what_a_daemon_thread_keeps_gets_one_line():
    outcome = run("five_globals")
    assert outcome.status == 0
    (line,) = outcome.lines
    assert "5 blocks" in line and "daemon thread" in line
    run("five_globals", "right").assert_silent()


@on_both_adapters
def test_an_overrun_names_the_users_lines_and_calls(adapter):
    outcome = run("long_view", adapter=adapter)
    assert (outcome.status, outcome.ids) == (1, ["out-of-bounds"])
    finding = outcome.findings[0]
    assert re.search(r"dpnp's kernel reduction\w+<int, long> reads .* a 256-byte device block", finding[0])
    assert re.fullmatch(
        rf"  launched at long_view {re.escape(at('sum'))}, via dpnp.sum \[\d+ frames of dpnp and SYCL\]",
        finding[1],
    )
    assert f"{at('allocation')}, via dpnp.ones [" in line_with(finding, "allocated at")
    assert finding[-1].endswith("any view that you built yourself. If there is none, the fault is in dpnp.")
    run("long_view", "right", adapter=adapter).assert_silent()


def test_a_use_after_free_fits_in_twelve_lines():
    finding = run("stale_view").finding("use-after-free")
    assert at("late use") in first_frame(finding)
    assert at("free") in line_with(finding, "freed at")
    assert at("short-lived") in line_with(finding, "allocated at")
    assert len(finding) <= 12
    assert "Keep an array alive" in finding[-1]
    run("stale_view", "right").assert_silent()


@on_both_adapters
def test_dpctls_own_leak_stays_an_error(adapter):
    outcome = run("copy_between_kinds", adapter=adapter)
    assert (outcome.status, outcome.ids) == (1, ["leak"])
    assert f"{at('source')}, via dpctl.memory.MemoryUSMShared [" in first_frame(outcome.findings[0])
    assert "sycl::free" not in outcome.err
    run("copy_between_kinds", "right", adapter=adapter).assert_silent()


def test_onemkls_early_free_is_found_and_the_result_is_right(tmp_path):
    slow = {"ZEMEM_SIM_DELAY": "50000"}
    outcome = run("power", variables=slow)
    assert (outcome.status, outcome.out, set(outcome.ids)) == (1, "{8.0}\n", {"freed-in-flight"})
    assert at("power") in first_frame(outcome.findings[0])
    assert len(outcome.findings[0]) <= 12 and "sycl::free does not wait" not in outcome.err
    (tmp_path / "rules").write_text("freed-in-flight:libmkl_sycl_vm\n")
    suppressed = run("power", flags=[*FULL, f"--suppressions={tmp_path}/rules"], variables=slow)
    suppressed.assert_silent()
    assert suppressed.out == "{8.0}\n"
    run("power", "right", variables=slow).assert_silent()


def test_onemkls_copy_of_an_unfinished_operand_is_a_missing_wait():
    finding = run("power", "at_once", flags=["check"]).finding("missing-wait")
    assert "a copy reads a 800000-byte host block" in finding[0] and at("power") in first_frame(finding)


@on_both_adapters
def test_the_sum_of_an_empty_array_is_a_finding_and_no_number(adapter):
    outcome = run("sum_of_empty", flags=["check"], adapter=adapter)
    assert (outcome.status, outcome.ids, outcome.out) == (1, ["uninitialized-read"], "nan\n")
    assert at("sum of empty") in first_frame(outcome.findings[0])
    assert "zeros in place of empty" in outcome.findings[0][-1]
    run("sum_of_empty", "right", flags=["check"], adapter=adapter).assert_passed()


def test_a_developer_sees_the_frames_of_their_checkout(tmp_path):
    shutil.copytree(CONDA / "dpnp/lib/python3.12/site-packages/dpctl", tmp_path / "dpctl")
    outcome = run("copy_between_kinds", variables={"PYTHONPATH": str(tmp_path)})
    assert outcome.ids == ["leak"]
    finding = outcome.findings[0]
    assert "DPCTLmalloc_shared (libDPCTLSyclInterface.so+" in first_frame(finding)
    assert any("from dpctl.memory._memory._Memory._cinit_alloc (" in line for line in finding)
    assert "sycl::free" in finding[-1]
    run("two_lines", variables={"PYTHONPATH": str(tmp_path)}).assert_silent()


def test_a_report_blames_the_line_that_keeps_the_arrays(tmp_path):
    def largest_line(*scenario):
        run(*scenario, flags=["run", f"--report={tmp_path}/memory.json"]).assert_silent()
        summary = execute([ZEMEM, "report", tmp_path / "memory.json"]).out
        return re.search(r"share +blocks\n(.*)", summary)[1]

    line = largest_line("growing_list")
    assert re.search(r" 20\d  growing_list " + re.escape(at("append")), line)
    assert "via dpnp.dpnp_array.__mul__" in line
    assert not re.search(r" \d{3}  growing_list", largest_line("growing_list", "right"))


def test_a_holder_is_the_users_line_and_call():
    finding = run("too_many", flags=[*FULL, "--budget=32MiB"]).finding("over-budget")
    holder = line_with(finding, "Holder")
    assert f"allocated by too_many {at('holder')}" in holder and holder.endswith("via dpnp.empty")


def run_users_tests(*arguments, flags=FULL):
    command = ["pytest", "-q", "-p", "no:cacheprovider", PROGRAMS / "users_tests.py", *arguments]
    return under_zemem("dpnp", command, flags)


def test_under_pytest_an_overrun_fails_the_run_with_the_users_line_first():
    outcome = run_users_tests(flags=["check"])
    assert "2 passed" in outcome.out
    assert (outcome.status, outcome.ids) == (1, ["out-of-bounds"])
    finding = outcome.findings[0]
    assert first_frame(finding).startswith(
        f"  launched at total {place('users_tests.py', 'sum')}, via dpnp.sum"
    )
    assert f"    from test_wrong {place('users_tests.py', 'call')}" in finding
    assert len(finding) <= 12
    outcome = run_users_tests("-k", "test_right", flags=["check"])
    assert (outcome.status, len(outcome.lines)) == (0, 1)


@pytest.mark.parametrize(
    "pattern",
    ["total < test_wrong", "DPCTLmalloc_device", "reduction*<int, long>, via dpnp.sum"],
)
def test_suppressions_match_folded_frames_and_chains(pattern, tmp_path):
    (tmp_path / "rules").write_text(f"out-of-bounds:{pattern}\n")
    run_users_tests(
        "-s", "-k", "test_wrong", flags=[*FULL, f"--suppressions={tmp_path}/rules"]
    ).assert_silent()
