"""The status and the last line of `zemem check`."""

import json
import os
import signal
from pathlib import Path

import pytest
from conftest import CHECK, RUN, ZEMEM, hidden, ids, is_log_gone, noting_its_log, run, script, verdict


@pytest.mark.parametrize(
    ("flags", "remark"),
    [
        ([], ""),
        (["--simulate=tgllp"], ""),
        (["--check=basic"], ". A process ran with basic checks in place of full ones."),
        (["--check=off"], ". A process ran with no checks in place of full ones."),
    ],
)
def test_a_correct_program_passes_with_one_line(flags, remark):
    result = run(*CHECK, *flags, "--", *noting_its_log(script("for _ in range(1000): correct()")))
    assert result.returncode == 0
    counts = "1 process used Level Zero, 0 launches and 1000 blocks checked, 0 errors"
    assert result.stderr == f"zemem: check passed: {counts}{remark}\n"
    assert is_log_gone()


@pytest.mark.parametrize("mode", ["full", "basic"])
def test_launches_are_counted_also_in_a_process_that_is_killed(mode):
    program = script("launch(3)\nos.kill(os.getpid(), signal.SIGKILL)")
    result = run(*CHECK, f"--check={mode}", "--", *hidden(program))
    assert "1 process used Level Zero, 3 launches and 1 block checked, 0 errors" in verdict(result)


def test_a_leak_is_an_error_whatever_the_variables_say():
    result = run(
        *CHECK, "--", *script("allocate()"), env={"ZEMEM_CHECK": "off", "ZEMEM_ERROR_EXITCODE": "off"}
    )
    assert (result.returncode, ids(result)) == (1, ["leak"])
    assert verdict(result).startswith("zemem: check failed: ")
    assert verdict(result).endswith("1 block checked, 1 error")
    assert run(*CHECK, "--error-exitcode=5", "--", *script("allocate()")).returncode == 5


def test_the_commands_own_failure_stands():
    result = run(*CHECK, "--", *script("correct()\nsys.exit(7)"))
    assert result.returncode == 7
    assert verdict(result).startswith("zemem: check failed, as the command exited with status 7: ")
    failing_twice = script("free_twice()\nsys.exit(7)")
    assert run(*RUN, "--", *failing_twice).returncode == 7
    assert run(*CHECK, "--", *failing_twice).returncode == 1


def test_a_crash_is_passed_on_after_the_verdict():
    result = run(*CHECK, "--", *script("free_twice()\nos.abort()"))
    assert result.returncode == -signal.SIGABRT
    assert "died of signal 6" in verdict(result)
    assert verdict(result).endswith(
        "1 error. 1 process had no leak check, which needs a normal exit; "
        "a signal or exec also skips the check of red zones."
    )


def test_a_command_that_never_uses_level_zero_fails_and_is_told_why():
    result = run(ZEMEM, "check", "true", env={"ONEAPI_DEVICE_SELECTOR": "opencl:cpu"})
    assert (result.returncode, verdict(result)) == (1, "zemem: check failed: no process used Level Zero")
    assert "add --simulate" in result.stderr
    assert "ONEAPI_DEVICE_SELECTOR is 'opencl:cpu'" in result.stderr
    assert "resets the environment" in run(*CHECK, "--", "env", "-i", "true").stderr
    assert run(*RUN, "--", "true").returncode == 0


def test_a_command_that_only_starts_level_zero_fails_too():
    result = run(*CHECK, "--", *script("context()"))
    assert result.returncode == 1
    assert "a pass would mean nothing" in result.stderr


def test_a_process_that_lost_the_layer_is_in_the_verdict():
    result = run(*CHECK, "--", *hidden(script("os.environ['ZE_ENABLE_VALIDATION_LAYER'] = '0'\ncorrect()")))
    assert "A process could not get the layer" in verdict(result)


@pytest.mark.parametrize(("command", "status"), [(CHECK, 1), (RUN, 9)])
def test_a_run_whose_log_was_deleted_cannot_pass(command, status):
    result = run(*command, "--", *script("correct()\nos.remove(os.environ['ZEMEM_RUN_LOGS'])"))
    assert result.returncode == status
    assert "deleted zemem's file" in verdict(result)


def test_a_suite_may_empty_its_temporary_folder():
    tidy = ["sh", "-c", 'rm -rf tmp/*; "$@"; exit 0', "sh"]
    assert run(*CHECK, "--", *tidy, *script("correct()")).returncode == 0
    assert run(*RUN, "--", *tidy, *script("free_twice()")).returncode == 9


def test_a_process_that_replaced_the_preload_is_in_the_verdict():
    result = run(*CHECK, "--", "sh", "-c", '"$@"; LD_PRELOAD=libm.so.6 "$@"', "sh", *script("correct()"))
    assert "A process was not checked, as its LD_PRELOAD no longer named zemem." in verdict(result)


@pytest.mark.parametrize("value", ["off", "0"])
def test_a_check_that_could_not_fail_is_refused(value):
    result = run(*CHECK, f"--error-exitcode={value}", "--", "echo", "started")
    assert (result.returncode, result.stdout) == (2, "")
    assert "--error-exitcode" in result.stderr


def test_an_unusable_tmpdir_is_no_obstacle():
    os.mkdir("with:colon")
    for folder in ["missing", "with:colon", ""]:
        assert run(*CHECK, "--", *script("correct()"), env={"TMPDIR": folder}).returncode == 0


def test_bad_usage_starts_nothing():
    for words in [[], ["--"], ["--sarif=", "true"], ["--chekc=full", "--", "true"], ["--sarif=tmp", "echo"]]:
        result = run(*CHECK, *words)
        assert (result.returncode, result.stdout) == (2, ""), words
    missing = run(*CHECK, "--", "./missing")
    assert missing.returncode == 127
    assert "a pass would mean nothing" not in missing.stderr


def test_a_report_has_the_arguments_and_its_page_does_not():
    run(*CHECK, "--report=report.json", "--", *script("correct()"), "--token", "open sesame")
    assert json.loads(Path("report.json").read_text())["process"]["arguments"][1:] == [
        "program.py",
        "--token",
        "open sesame",
    ]
    assert "program.py --token 'open sesame'\n" in run(ZEMEM, "report", "report.json").stdout
    run(ZEMEM, "report", "report.json", "--html", "page.html")
    assert "sesame" not in Path("page.html").read_text()
