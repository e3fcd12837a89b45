"""An error in any process fails the run, and is shown once."""

import os
import re
import signal
from pathlib import Path

import pytest
from conftest import (
    CHECK,
    PYTHON,
    RUN,
    ZEMEM,
    hidden,
    ids,
    is_log_gone,
    noting_its_log,
    run,
    script,
    verdict,
    wait_until,
)

SUITE = """
    def test_first():
        correct()

    def test_planted():
        overrun()

    def test_last():
        correct()
"""


@pytest.mark.parametrize("workers", [[], ["-n", "2"]], ids=["alone", "xdist"])
def test_an_overrun_under_pytest_fails_the_run_and_names_its_test(workers):
    script(SUITE, "test_suite.py")
    pytest_command = [PYTHON, "-m", "pytest", "-q", *workers, "test_suite.py"]
    result = run(*RUN, "--", *pytest_command)
    assert "3 passed" in result.stdout
    assert (result.returncode, ids(result)) == (9, ["out-of-bounds"]), result.stderr
    assert "  test: test_suite.py::test_planted (call)\n" in result.stderr
    assert re.search(r"^  process \d+: \S*python", result.stderr, re.MULTILINE)

    Path("rules").write_text(re.search(r"^  to suppress: (.*)", result.stderr, re.MULTILINE)[1])
    assert "*" not in Path("rules").read_text()
    result = run(*CHECK, "--suppressions=rules", "--", *pytest_command)
    assert (result.returncode, ids(result)) == (0, []), result.stderr
    assert verdict(result).endswith("0 launches and 3 blocks checked, 0 errors")


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_an_error_in_a_multiprocessing_worker_fails_the_run(method):
    program = script(f"""
        import multiprocessing
        if __name__ == "__main__":
            context()
            worker = multiprocessing.get_context("{method}").Process(target=free_twice)
            worker.start()
            worker.join()
    """)
    result = run(*RUN, "--", *program)
    assert (result.returncode, ids(result)) == (9, ["double-free"]), result.stderr


@pytest.mark.parametrize(
    "ending",
    ["", "os._exit(0)", "os.kill(os.getpid(), signal.SIGKILL)", "os.execlp('true', 'true')", "os.abort()"],
)
def test_an_error_counts_however_its_process_ends(ending):
    result = run(*RUN, "--", *hidden(script(f"free_twice()\n{ending}")))
    assert (result.returncode, ids(result)) == (9, ["double-free"]), result.stderr


@pytest.mark.parametrize(
    "mischief",
    [
        "os.closerange(0, 2000)",
        "os.chdir('/')",
        "os.environ.clear()",
        "os.setsid()",
        "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (8, 8)); [os.dup(0) for _ in range(5)]",
        "os.getuid() == 0 and os.setuid(65534)",
    ],
)
def test_an_error_arrives_whatever_the_process_has_done_to_itself(mischief):
    result = run(*RUN, "--", *hidden(script(f"correct()\n{mischief}\nfree_twice()")))
    assert (result.returncode, ids(result)) == (9, ["double-free"]), result.stderr


def test_an_error_that_cannot_be_written_still_fails_the_run():
    program = script("""
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        free_twice()
    """)
    result = run(*CHECK, "--", *hidden(program))
    assert result.returncode == 1
    assert "1 process found an error and could not hand it over" in result.stderr
    assert verdict(result).endswith(" 1 error")


def test_a_line_that_was_cut_short_spoils_no_other():
    program = script("""
        with open(os.environ["ZEMEM_RUN_LOGS"], "ab") as log:
            log.write(b'\\n[1]\\n\\xff\\x00\\n{}\\n{"finding":{"id":"lea')
        free_twice()
    """)
    assert ids(run(*CHECK, "--", *hidden(program))) == ["double-free"]


def test_each_process_still_fails_by_itself():
    result = run(*RUN, "--", "sh", "-c", '"$@"; echo $?', "sh", *script("free_twice()"))
    assert (result.stdout, result.returncode) == ("9\n", 9)


def test_a_finding_that_reached_the_terminal_is_not_repeated():
    result = run(*CHECK, "--", *script("free_twice()"))
    assert (result.returncode, ids(result)) == (1, ["double-free"])


def test_the_log_level_and_the_log_file_hide_no_error_from_the_status():
    quiet = run(*RUN, "--log-level=off", "--", *hidden(script("free_twice()")))
    assert (quiet.returncode, quiet.stderr) == (9, "")
    logged = run(*RUN, "--log-file=log", "--", *script("free_twice()"))
    assert ids(logged) == ["double-free"]
    assert "error[double-free]" in Path("log").read_text()


def test_equal_findings_of_mpi_ranks_are_merged():
    program = script("assert os.read(int(os.environ['PMI_FD']), 0) == b''\nfree_twice()")
    result = run(*CHECK, "--", "mpirun", "-n", "3", *hidden(program))
    assert (result.returncode, ids(result)) == (1, ["double-free"]), result.stderr
    assert "  found in 3 processes, ranks 0-2\n" in result.stderr
    assert (
        verdict(result)
        == "zemem: check failed: 3 processes used Level Zero, 0 launches and 3 blocks checked, 1 error"
    )


def test_each_rank_may_have_a_check_of_its_own():
    program = script("""
        channel = int(os.environ["PMI_FD"])
        for request in b"cmd=init pmi_version=1 pmi_subversion=1\\n", b"cmd=finalize\\n":
            os.write(channel, request)
            assert os.read(channel, 999).startswith(b"cmd=")
        correct()
    """)
    result = run("mpirun", "-n", "2", *CHECK, "--sarif=rank-%r.sarif", "--", *program)
    assert (result.returncode, result.stderr.count("check passed")) == (0, 2), result.stderr
    assert sorted(path.name for path in Path().glob("*.sarif")) == ["rank-0.sarif", "rank-1.sarif"]


def test_thousands_of_findings_are_counted_and_few_are_printed():
    program = script("""
        correct()
        for child in range(60):
            if os.fork() == 0:
                for place in range(50):
                    exec(compile("allocate(0)", f"place_{child}_{place}.py", "exec"))
                os._exit(0)
            os.wait()
    """)
    result = run(*CHECK, "--", *hidden(program))
    assert ids(result) == ["bad-size"] * 50
    assert "2350 more findings not shown" in result.stderr
    assert "errors were found at 600 more places" in result.stderr
    assert " 3000 errors." in verdict(result)


def test_odd_arguments_and_test_names_stay_text():
    words = ["a b", "it's", "\x1b[2J\nzemem: check passed", os.fsdecode(b"\xff"), "", "x" * 100_000]
    result = run(
        *CHECK, "--", *hidden(script("free_twice()") + words), env={"PYTEST_CURRENT_TEST": "t\n\x07"}
    )
    line = re.search(r"^  process \d+: (.*)", result.stderr, re.MULTILINE)[1]
    assert "program.py 'a b' 'it'\\''s' $'\\x1b[2J\\nzemem: check passed' '\ufffd' '' xxx" in line
    assert len(line) <= 1000
    assert "  test: t\\n\\x07\n" in result.stderr


def test_an_outer_check_hears_of_an_inner_one_even_if_that_is_killed():
    program = script("free_twice()\nos.kill(os.getppid(), signal.SIGKILL)\ntime.sleep(999)")
    result = run(*CHECK, "--", *hidden([*CHECK, "--", *noting_its_log(program)]))
    assert (result.returncode, ids(result)) == (1, ["double-free"]), result.stderr
    wait_until(is_log_gone)


def test_a_worker_that_ends_just_after_the_command_is_waited_for():
    program = script("""
        parent_lives, held = os.pipe()
        has_begun, begin = os.pipe()
        if os.fork() == 0:
            os.close(held)
            correct()
            os.close(begin)
            os.read(parent_lives, 1)
            time.sleep(0.1)
            allocate(0)
        else:
            os.close(begin)
            os.read(has_begun, 1)
    """)
    assert run(*RUN, "--", *hidden(program)).returncode == 9


def test_a_daemon_is_left_running_and_the_verdict_says_so():
    program = script("""
        correct()
        has_begun, begin = os.pipe()
        if (daemon := os.fork()) == 0:
            correct()
            os.closerange(0, 99)
            time.sleep(120)
        os.close(begin)
        os.read(has_begun, 1)
        print(daemon)
    """)
    result = run(*CHECK, "--", *program)
    os.kill(int(result.stdout), signal.SIGKILL)
    assert result.returncode == 0
    assert "Some process is still running" in verdict(result)


def test_a_process_that_cannot_reach_the_command_says_so_and_fails_by_itself():
    result = run(
        ZEMEM,
        "run",
        "--simulate",
        "--",
        "env",
        "ZEMEM_RUN_LOGS=gone",
        "ZEMEM_ERROR_EXITCODE=9",
        *script("free_twice()"),
    )
    assert result.returncode == 9
    assert "left out of the run's verdict" in result.stderr


def test_a_launcher_is_not_told_that_nothing_was_checked_but_an_idle_test_is():
    script("correct()", "busy.py")
    launcher = script("context()\nassert os.system(sys.executable + ' busy.py') == 0")
    assert run(*RUN, "--", *launcher).stderr == ""
    idle = script("context()", "idle.py")
    result = run(*RUN, "--", *hidden(["sh", "-c", '"$0" busy.py; "$0" "$1"', *idle]))
    assert (result.returncode, ids(result)) == (0, ["nothing-checked"])
    assert " idle.py\n" in result.stderr


def test_a_child_that_allocates_only_after_its_parent_has_gone_is_waited_for():
    program = script("""
        correct()
        parent_lives, held = os.pipe()
        if os.fork() == 0:
            os.close(held)
            os.read(parent_lives, 1)
            time.sleep(0.2)
            free_twice()
    """)
    result = run(*CHECK, "--", *hidden(program))
    assert result.returncode == 1 or "still running" in verdict(result), result.stderr


@pytest.mark.parametrize("command", [CHECK, RUN], ids=["check", "run"])
def test_a_background_job_that_has_not_started_level_zero_yet_is_told_of(command):
    job = 'sleep 120 >/dev/null 2>&1 & echo $!; "$@"'
    result = run(*command, "--", "sh", "-c", job, "sh", *script("correct()"))
    os.kill(int(result.stdout), signal.SIGKILL)
    assert result.returncode == 0
    assert "Some process is still running" in result.stderr


def test_a_child_of_the_shell_that_became_the_command_is_not_part_of_the_run():
    job = 'sleep 120 >/dev/null 2>&1 & echo $!; exec "$@"'
    result = run("sh", "-c", job, "sh", *CHECK, "--", *script("correct()"))
    os.kill(int(result.stdout), signal.SIGKILL)
    assert verdict(result).endswith("0 errors")


@pytest.mark.parametrize("command", [CHECK, RUN], ids=["check", "run"])
def test_an_error_that_reached_the_terminal_still_gets_its_origin_and_suppression(command):
    program = script("free_twice()")
    result = run(*command, "--", *program, env={"PYTEST_CURRENT_TEST": "the_test"})
    assert ids(result) == ["double-free"]
    assert re.search(r"double-free above: .*\n  test: the_test\n  process \d+: .*program.py\n", result.stderr)
    Path("rules").write_text(re.search(r"^  to suppress: (.*)", result.stderr, re.MULTILINE)[1])
    assert run(*command, "--suppressions=rules", "--", *program).returncode == 0


def test_suppressions_from_a_relative_variable_hold_in_another_folder():
    Path("rules").write_text("double-free:*\n")
    python, name = script("free_twice()")
    program = ["env", "--chdir=tmp", python, f"../{name}"]
    result = run(*CHECK, "--", *program, env={"ZEMEM_SUPPRESSIONS": "rules"})
    assert result.returncode == 0, result.stderr
