"""The Python package: its statistics, its report and its context manager."""

import json
import textwrap
from pathlib import Path

import pytest
from conftest import CHECK, ZEMEM, run, script

BASIC = [ZEMEM, "run", "--simulate"]


def succeeds(command, body):
    result = run(*command, "--", *script("import zemem\n" + textwrap.dedent(body)))
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize(
    "use", ["zemem.stats()", "zemem.write_report('a.json')", "with zemem.measure(): pass"]
)
def test_outside_zemem_each_function_raises_the_same_error(use):
    result = run(*script(f"import zemem\nassert not zemem.is_active()\n{use}"))
    last_line = result.stderr.splitlines()[-1]
    assert (
        "NotUnderZememError: this process does not run under zemem. Start it with `zemem check" in last_line
    )


def test_a_preload_with_the_layer_turned_off_is_not_zemem():
    succeeds(BASIC, "assert zemem.is_active()")
    program = script("import zemem\nassert not zemem.is_active()")
    assert run(*BASIC, "--", "env", "-u", "ZE_ENABLE_LAYERS", *program).returncode == 0


def test_asking_does_not_start_level_zero():
    program = script("""
        import zemem
        with zemem.measure() as nothing:
            pass
        print(zemem.stats().requests, nothing.peak_bytes, nothing.live_sites)
        zemem.write_report("early.json")
    """)
    result = run(*CHECK, "--", *program)
    assert result.stdout == "0 0 ()\n"
    assert "ZememError: there is nothing to report, because this process has not used" in result.stderr
    assert "no process used Level Zero" in result.stderr


def test_the_statistics_follow_the_blocks():
    succeeds(
        BASIC,
        """
        first, second = allocate(100), allocate_on_device(3 << 20)
        free(second)
        stats = zemem.stats()
        assert (stats.requested_bytes, stats.peak_requested_bytes) == (100, 100 + (3 << 20)), stats
        assert (stats.requests, stats.driver_allocations) == (2, 2) and stats.held_bytes >= 1 << 16, stats
        free(first)
        """,
    )


def test_a_report_is_written_or_the_cause_is_named():
    printed = succeeds(
        BASIC,
        """
        import pathlib
        correct()
        zemem.write_report(pathlib.Path("mémoire.json"))
        for path in (None, "/proc/none/a.json", ""):
            try:
                zemem.write_report(path)
            except (zemem.ZememError, ValueError) as error:
                print(error)
        """,
    )
    assert json.loads(Path("mémoire.json").read_text())["process"]["reason"] == "request"
    without, unwritable, empty = printed.splitlines()
    assert "without --report" in without and "/proc/none/a.json" in unwritable and "not a path" in empty


def test_a_measurement_has_the_peak_over_its_start_and_the_new_blocks_that_stay():
    succeeds(
        CHECK,
        """
        def temporary(): return allocate_on_device(5000)
        def kept(): return [allocate_on_device(1000) for _ in range(3)]
        def on_host(): return allocate(1 << 20)
        def after_peak(): return allocate_on_device(10)
        def summary(sites):
            return [(site.bytes, site.blocks, site.kind) for site in sites]
        free(allocate_on_device(1 << 24))
        old, older = allocate_on_device(400), allocate_on_device(700)
        with zemem.measure() as outer:
            free(old)
            blocks = [*kept(), on_host()]
            with zemem.measure() as inner:
                free(temporary())
            blocks.append(after_peak())
        assert (outer.peak_bytes, inner.peak_bytes) == (7600, 5000)
        assert (outer.live_bytes, outer.live_blocks, inner.live_blocks) == ((1 << 20) + 3010, 5, 0)
        peak, live = summary(outer.peak_sites), summary(outer.live_sites)
        assert peak == [(5000, 1, "device"), (3000, 3, "device")], peak
        assert live == [(1 << 20, 1, "host"), (3000, 3, "device"), (10, 1, "device")]
        assert "temporary (program.py:" in str(outer.peak_sites[0]), outer.peak_sites[0]
        assert "after_peak (program.py:" in str(outer.live_sites[2]), outer.live_sites[2]
        assert outer.sees_every_block
        for block in [older, *blocks]: free(block)
        """,
    )


def test_a_measurement_that_began_before_level_zero_sees_everything():
    succeeds(
        CHECK,
        """
        with zemem.measure() as whole:
            block = allocate_on_device(123)
        assert (whole.peak_bytes, whole.live_bytes) == (123, 123)
        free(block)
        """,
    )


def test_with_basic_checks_the_peak_counts_pooled_blocks_and_is_marked():
    succeeds(
        BASIC,
        """
        correct()
        with zemem.measure() as measured:
            for _ in range(3):
                for block in [allocate_on_device(100) for _ in range(50)]: free(block)
        assert (measured.peak_bytes, measured.sees_every_block) == (5000, False), measured.peak_bytes
        """,
    )


def test_a_measurement_cannot_be_read_early():
    result = run(*BASIC, "--", *script("import zemem\nwith zemem.measure() as m: m.peak_bytes"))
    assert "can be read only after its `with` block" in result.stderr
