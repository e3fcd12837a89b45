"""The pytest plugin, under the real pytest and pytest-xdist. What each test got is read from --junitxml."""

import re
from dataclasses import dataclass
from xml.etree import ElementTree

import pytest
from conftest import CHECK, PYTHON, ZEMEM, run, script

BASIC = [ZEMEM, "run", "--simulate"]
alone_and_under_xdist = pytest.mark.parametrize("workers", [[], ["-n", "1"]], ids=["alone", "xdist"])


@dataclass
class Session:
    status: int
    output: str
    # By the name of the test: "failure" or "error", and the text.
    problems: dict[str, tuple[str, str]]

    @property
    def kinds(self):
        return {name: kind for name, (kind, _) in self.problems.items()}

    def text(self, name):
        return self.problems[name][1]


def run_suite(suite, *options, under=CHECK, env=None):
    script(suite, "test_suite.py")
    command = [PYTHON, "-m", "pytest", "-p", "zemem.pytest_plugin", "--strict-markers", "--junitxml=out.xml"]
    result = run(*([*under, "--"] if under else []), *command, *options, "test_suite.py", env=env)
    print(result.stdout, result.stderr)
    cases = ElementTree.parse("out.xml").iter("testcase") if "out.xml" in result.stdout else []
    problems = {
        case.get("name"): (child.tag, child.text)
        for case in cases
        for child in case
        if child.tag in ("failure", "error")
    }
    return Session(result.returncode, result.stdout + result.stderr, problems)


@pytest.mark.parametrize("workers", [[], ["-n", "2"]], ids=["alone", "xdist"])
def test_an_error_fails_exactly_the_test_that_caused_it(workers):
    session = run_suite(
        """
        import pytest, subprocess
        def test_first(): correct()
        def test_twice(): free_twice()
        @pytest.mark.parametrize("case", range(4))
        def test_repeat(case): overrun()
        @pytest.mark.xfail
        def test_expected(): free_twice(); assert False
        def test_skipped(): free_twice(); pytest.skip()
        def test_both(): free_twice(); assert 1 == 2
        def test_child(): subprocess.run([sys.executable, "-c", "import level_zero; level_zero.free_twice()"])
        def test_last(): correct()
        """,
        *workers,
    )
    repeats = [f"test_repeat[{case}]" for case in range(4)]
    frees = ["test_twice", "test_expected", "test_skipped", "test_both", "test_child"]
    assert (session.status, session.kinds) == (1, dict.fromkeys(repeats + frees, "failure"))
    for name in repeats:
        assert session.text(name).startswith("zemem: error[out-of-bounds]: the host writes")
    for name in frees:
        assert session.text(name).count("zemem: error[double-free]") == 1
    assert "from test_twice (test_suite.py:6)" in session.text("test_twice")
    assert "assert 1 == 2" in session.text("test_both")
    assert "9 failed, 2 passed" in session.output


def test_errors_past_the_limit_of_places_still_fail_their_tests():
    session = run_suite("".join(f"def test_{number}(): free_twice()\n" for number in range(45)), "--tb=line")
    assert "45 failed" in session.output


def test_a_suppressed_error_and_a_warning_fail_nothing():
    with open("rules", "w") as rules:
        rules.write("double-free:test_known\n")
    suite = (
        "def test_known(): free_twice()\ndef test_refused(): allocate(1 << 50)\ndef test_new(): free_twice()"
    )
    assert run_suite(suite, under=[*CHECK, "--suppressions=rules"]).kinds == {"test_new": "failure"}


def test_a_kernel_that_still_runs_at_the_end_of_its_test_fails_that_test():
    suite = """
        import pytest
        @pytest.fixture(scope="module")
        def block():
            yield (block := allocate_on_device(64))
            free(block)
        def test_launches(block):
            global done
            done = store_later(block, 64)
        def test_waits(block): wait(done)
    """
    session = run_suite(suite, env={"ZEMEM_SIM_DELAY": "300000"})
    assert session.kinds == {"test_launches": "failure"}
    assert "error[out-of-bounds]: kernel store writes" in session.text("test_launches")


@alone_and_under_xdist
def test_work_that_a_later_test_releases_is_charged_to_the_test_that_launched_it(workers):
    suite = """
        import functools, pytest
        gate, launched = functools.cache(new_event), []
        @pytest.mark.parametrize("offset", [0, 64, 1])
        def test_launches(offset):
            block = allocate_on_device(64)
            launched.append((block, store_later(block, offset, gate())))
        def test_releases():
            ze.zeEventHostSignal(gate())
            for block, done in launched:
                wait(done)
                free(block)
    """
    session = run_suite(suite, "-o", "zemem_work_timeout=0.05 s", *workers)
    assert (session.status, session.kinds) == (1, {"test_launches[64]": "error"})
    assert "error[out-of-bounds]: kernel store writes" in session.text("test_launches[64]")
    assert "  test: test_suite.py::test_launches[64]\n" in session.output


def test_a_fixtures_kernel_and_a_shared_worker_fail_the_test_that_used_them():
    suite = """
        import multiprocessing, pytest
        @pytest.fixture
        def launched():
            done = store_later(block := allocate_on_device(64), 64)
            yield
            wait(done)
            free(block)
        def test_fixture(launched): pass
        @pytest.fixture(scope="module")
        def pool():
            with multiprocessing.get_context("spawn").Pool(1) as workers: yield workers
        def test_starts_pool(pool): pool.apply(correct)
        def test_uses_pool(pool): pool.apply(free_twice)
    """
    session = run_suite(suite, env={"ZEMEM_SIM_DELAY": "300000"})
    assert session.kinds == {"test_fixture": "error", "test_uses_pool": "failure"}


def test_a_subtest_is_not_blamed_for_an_earlier_error():
    session = run_suite("def test_parent(subtests):\n  free_twice()\n  with subtests.test('innocent'): pass")
    assert session.kinds == {"test_parent": "failure"} and "SUBFAILED" not in session.output


def test_an_error_in_a_fixture_is_an_error_of_its_test():
    session = run_suite("""
        import pytest
        @pytest.fixture
        def early(): free_twice()
        @pytest.fixture
        def late(): yield; free_twice()
        def test_early(early): pass
        def test_late(late): pass
        def test_right(): correct()
    """)
    assert (session.status, session.kinds) == (1, {"test_early": "error", "test_late": "error"})


@alone_and_under_xdist
def test_an_error_outside_any_test_fails_the_run_even_with_no_error_status(workers):
    session = run_suite("free_twice()\ndef test_right(): correct()", *workers, under=BASIC)
    assert (session.status, session.kinds) == (1, {})
    assert re.search(r"zemem: errors outside any test =+\nzemem: error\[double-free\]", session.output)


def test_a_write_after_a_free_is_not_charged_to_the_test_that_empties_the_quarantine():
    suite = """
        def test_writes():
            free(block := allocate())
            ctypes.c_char.from_address(block.value).value = b"x"
        def test_innocent(): ze.zeContextDestroy(context())
    """
    session = run_suite(suite, under=[*CHECK, "--guard=off"])
    assert (session.status, session.kinds) == (1, {})
    assert re.search(r"outside any test =+\nzemem: error\[write-after-free\]", session.output)


def test_an_error_at_exit_fails_the_run():
    session = run_suite("import atexit\ndef test_right(): correct(); atexit.register(free_twice)")
    assert (session.status, session.kinds) == (1, {})


MARKED = """
    import pytest
    class Array:
        def __init__(self, size): self.block, self.cycle = allocate_on_device(size), self
        def __del__(self): free(self.block)
    cache = []
    @pytest.fixture(scope="module", autouse=True)
    def weights():
        cache.append(Array(8 << 20))
        yield
        cache.clear()

    @pytest.mark.limit_device_memory(" 1 mib")
    def test_at_limit(): free(allocate_on_device(1 << 20)); free(allocate(4 << 20))
    def test_leaves_garbage(): Array(2 << 20)
    @pytest.mark.limit_device_memory(size=1 << 20)
    def test_over_limit():
        import gc; gc.collect()
        large = allocate_on_device(1 << 20)
        small = allocate_on_device(1)
        free(large); free(small)
    @pytest.mark.no_device_leaks
    def test_cycle(): Array(100)
    @pytest.mark.no_device_leaks
    def test_keeps():
        cache.extend([Array(200), Array(200)])
    def test_unmarked(): cache.append(Array(300))
"""


@alone_and_under_xdist
def test_the_markers_fail_tests_and_name_the_lines_and_the_summary_has_five_peaks(workers):
    session = run_suite(MARKED, *workers)
    assert session.kinds == {"test_over_limit": "failure", "test_keeps": "failure"}
    over = session.text("test_over_limit")
    assert "was 1048577 bytes (1 MiB), over its limit of 1048576 bytes (1 MiB)" in over
    assert re.search(r"1 MiB in 1 device block.*test_suite.py:21.*1 byte in 1 .*test_suite.py:22", over, re.S)
    assert "left 400 bytes live in 2 blocks" in session.text("test_keeps")
    assert "test_keeps (test_suite.py:28)" in session.text("test_keeps")
    summary = session.output.split("zemem: highest peaks of device memory")[1].split("\n=")[0]
    assert re.findall(r"(\d+ \w+)  test_suite.py::test_(\w+)", summary) == [
        ("2 MiB", "leaves_garbage"),
        ("1 MiB", "over_limit"),
        ("1 MiB", "at_limit"),
        ("400 bytes", "keeps"),
        ("300 bytes", "unmarked"),
    ]


def test_the_markers_count_neither_any_kind_of_fixture_nor_pytests_log():
    session = run_suite("""
        import logging, pytest, unittest
        class Array:
            def __init__(self, size): self.block = allocate_on_device(size)
            def __del__(self): free(self.block)
        pytestmark = [pytest.mark.no_device_leaks, pytest.mark.limit_device_memory(1000)]
        class Case(unittest.TestCase):
            def setUp(self): self.data = Array(5000)
            def test_method(self): Array(1000)
            def test_method_keeps(self): self.more = Array(10)
        @pytest.fixture
        def late():
            Array(9000)
            return Array(5000)
        def test_asks(request):
            first = Array(600)
            request.getfixturevalue("late")
            Array(400)
        def test_asks_and_exceeds(request):
            first = Array(600)
            request.getfixturevalue("late")
            Array(401)
        def test_logs(): logging.warning("%s", Array(10))
    """)
    assert session.kinds == {"test_method_keeps": "failure", "test_asks_and_exceeds": "failure"}
    assert "left 10 bytes live in 1 block" in session.text("test_method_keeps")
    assert "was 1001 bytes" in session.text("test_asks_and_exceeds")


def test_with_basic_checks_a_marker_says_that_it_may_miss_blocks():
    session = run_suite(MARKED, under=BASIC)
    assert session.kinds == {"test_over_limit": "failure"}
    assert re.search(r"test_keeps\n(.*::.*\n)*.*memory markers were not fully checked", session.output)
    assert "~2 MiB  test_suite.py::test_leaves_garbage" in session.output


@alone_and_under_xdist
def test_a_bad_marker_is_a_usage_error_that_names_its_test(workers):
    causes = {
        'limit_device_memory("1 GiG")': "'gig' is not a unit",
        "limit_device_memory(-1)": "it is negative",
        "limit_device_memory(True)": "it is not a size",
        "limit_device_memory": "takes one size",
        'no_device_leaks("1KiB")': "takes no argument",
    }
    tests = "".join(f"@pytest.mark.{mark}\ndef test_{n}(): pass\n" for n, mark in enumerate(causes))
    session = run_suite("import pytest\n" + tests, *workers, under=BASIC)
    assert session.status == pytest.ExitCode.USAGE_ERROR
    for number, cause in enumerate(causes.values()):
        assert re.search(rf"^ERROR: test_suite.py::test_{number}: .*{cause}", session.output, re.MULTILINE)


def test_a_bad_timeout_is_a_usage_error():
    session = run_suite("def test_right(): pass", "-o", "zemem_work_timeout=soon", under=BASIC)
    assert session.status == pytest.ExitCode.USAGE_ERROR
    assert "zemem_work_timeout must be a number of seconds" in session.output


def test_outside_zemem_the_plugin_does_nothing():
    suite = """
        import pathlib, pytest
        @pytest.mark.limit_device_memory("much")
        @pytest.mark.no_device_leaks
        def test_marked(): assert "libzemem" not in pathlib.Path("/proc/self/maps").read_text()
    """
    session = run_suite(suite, "-W", "error", under=None)
    assert session.status == 0 and "zemem:" not in session.output
