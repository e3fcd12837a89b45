"""Signals, streams and terminals work as if the command were the program."""

import contextlib
import os
import pty
import select
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import (
    PYTHON,
    RUN,
    WATCHDOG,
    ZEMEM,
    environment,
    is_log_gone,
    noting_its_log,
    run,
    script,
    wait_until,
)

# It prints each signal that it gets. Real-time signals queue, so one that is delivered twice cannot hide.
LISTENER = """
    heard = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGRTMIN, signal.SIGRTMAX}
    signal.pthread_sigmask(signal.SIG_BLOCK, heard)
    print("pid", os.getpid(), flush=True)
    while (number := signal.sigwait(heard)) != signal.SIGRTMAX:
        print("got", int(number), flush=True)
"""


def state(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


@contextlib.contextmanager
def started(program, **options):
    """Gives the command, in a process group of its own, and its program's process id."""
    with subprocess.Popen(
        [*RUN, "--", *program],
        env=environment(),
        stdout=subprocess.PIPE,
        text=True,
        process_group=0,
        **options,
    ) as command:
        try:
            yield command, int(command.stdout.readline().split()[1])
        finally:
            command.kill()


def signals_heard(command):
    """The command passes signals on in the order of their numbers, so the highest ends the list."""
    command.send_signal(signal.SIGRTMAX)
    return [int(line.split()[1]) for line in command.stdout]


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize(
    "wrapper", [[], [PYTHON, "-c", "import os, sys; os.setpgid(0, 0); os.execv(sys.argv[1], sys.argv[1:])"]]
)
def test_a_signal_arrives_exactly_once(send, wrapper):
    with started(wrapper + script(LISTENER)) as (command, _):
        for number in [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1]:
            send(command.pid, number)
            assert command.stdout.readline() == f"got {int(number)}\n"
        for _ in range(50):
            send(command.pid, signal.SIGRTMIN)
        assert signals_heard(command) == [signal.SIGRTMIN] * 50
        assert command.wait() == 0


def test_a_burst_of_signals_to_the_group_is_never_sent_again():
    program = script("""
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGRTMAX})
        print("pid", os.getpid(), flush=True)
        while (info := signal.sigwaitinfo({signal.SIGINT, signal.SIGRTMAX})).si_signo == signal.SIGINT:
            assert info.si_pid != os.getppid()
    """)
    with started(program) as (command, _):
        for _ in range(2000):
            os.killpg(command.pid, signal.SIGINT)
            time.sleep(0)
        signals_heard(command)
        assert command.wait() == 0


def test_a_signal_to_the_command_and_then_to_its_group_arrives_once():
    """That is how `timeout` sends it."""
    program = script("""
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGRTMAX})
        print("pid", os.getpid(), flush=True)
        while (info := signal.sigwaitinfo({signal.SIGINT, signal.SIGRTMAX})).si_signo == signal.SIGINT:
            print("from", info.si_pid, flush=True)
    """)
    gap = 1
    while gap > 0.2:  # a sender that was held up for so long has sent two signals
        with started(program) as (command, _):
            start = time.monotonic()
            os.kill(command.pid, signal.SIGINT)
            while time.monotonic() < start + 0.03:
                pass
            os.killpg(command.pid, signal.SIGINT)
            gap = time.monotonic() - start
            senders = signals_heard(command)
    assert senders == [os.getpid()]


def test_only_the_command_looks_like_the_command():
    with started(script(LISTENER)) as (command, program):
        children = Path(f"/proc/{command.pid}/task/{command.pid}/children")
        if not children.exists():
            pytest.skip("this kernel does not list a process's children")
        wait_until(lambda: len(children.read_text().split()) == 2)
        (monitor,) = set(children.read_text().split()) - {str(program)}
        wait_until(lambda: Path(f"/proc/{monitor}/cmdline").read_text().strip("\0") == "signal monitor")


@pytest.mark.parametrize(
    "number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL, signal.SIGSEGV, signal.SIGPIPE]
)
def test_the_command_dies_of_the_programs_signal(number):
    program = script(
        f"{number} == 9 or signal.signal({number}, signal.SIG_DFL)\nos.kill(os.getpid(), {number})"
    )
    assert run(*RUN, "--", *program).returncode == -number


@pytest.mark.parametrize("change", ["", "os.getuid() == 0 and os.setuid(65534)"])
def test_the_program_does_not_outlive_a_killed_command(change):
    sleeper = script(f"{change}\nprint('pid', os.getpid(), flush=True)\ntime.sleep(200)")
    with started(noting_its_log(sleeper)) as (command, program):
        command.kill()
        wait_until(lambda: state(program) == "Z" and is_log_gone())


@pytest.mark.parametrize("resumed", ["command", "group", "program"])
@pytest.mark.parametrize("stopped", ["command", "group", "program"])
def test_the_command_stops_and_resumes_with_the_program(stopped, resumed):
    with started(script(LISTENER)) as (command, program):
        target = {"command": command.pid, "group": -command.pid, "program": program}
        os.kill(target[stopped], signal.SIGTSTP)
        wait_until(lambda: state(command.pid) == state(program) == "T")
        os.kill(target[resumed], signal.SIGCONT)
        wait_until(lambda: "T" not in (state(command.pid), state(program)))
        assert signals_heard(command) == []


def test_a_group_that_was_frozen_can_be_ended_through_the_command():
    with started(script(LISTENER)) as (command, program):
        os.killpg(command.pid, signal.SIGSTOP)
        wait_until(lambda: state(command.pid) == state(program) == "T")
        command.terminate()
        command.send_signal(signal.SIGCONT)
        assert signals_heard(command) == [signal.SIGTERM]


def test_a_signal_to_the_programs_parent_reaches_whoever_started_the_command():
    result = run(
        "sh", "-c", 'trap "echo ready" USR1; "$@"; exit $?', "sh", *RUN, "--", "sh", "-c", "kill -USR1 $PPID"
    )
    assert (result.stdout, result.returncode) == ("ready\n", 0)


def test_ignored_and_blocked_signals_and_descriptors_are_inherited_unchanged():
    def prepare():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR2})
        os.close(0)
        os.close(2)

    for show in [["grep", "^Sig[BI]", "/proc/self/status"], ["ls", "/proc/self/fd"], ["false"]]:
        bare, under = (run(*words, preexec_fn=prepare) for words in [show, [*RUN, "--", *show]])
        assert (under.stdout, under.returncode) == (bare.stdout, bare.returncode)


def test_the_command_keeps_no_pipe_open():
    program = script(
        "print('pid', os.getpid(), input(), flush=True)\nos.close(0)\nos.close(1)\ntime.sleep(200)"
    )
    read_end, write_end = os.pipe()
    os.write(write_end, b"text\n")
    with started(program, stdin=read_end) as (command, pid):
        os.close(read_end)
        assert select.select([command.stdout], [], [], WATCHDOG)[0]
        assert command.stdout.read() == ""
        with pytest.raises(BrokenPipeError):
            os.write(write_end, b"more")
        assert state(pid) != "Z"


def test_a_stderr_without_a_reader_does_not_change_the_status():
    read_end, write_end = os.pipe()
    os.close(read_end)
    assert subprocess.run([ZEMEM, "check", "true"], stderr=write_end, timeout=WATCHDOG).returncode == 1


@contextlib.contextmanager
def interactive_shell():
    """Gives a function that types, waits for an answer, and gives all that the terminal has shown."""
    shell, terminal = pty.fork()
    if shell == 0:
        os.execvpe("bash", ["bash", "--norc", "--noediting", "-i"], environment(HISTFILE="", LC_ALL="C"))
    shown = b""

    def enter(keys, answer):
        nonlocal shown
        os.write(terminal, keys.encode())
        while answer.encode() not in shown:
            assert select.select([terminal], [], [], WATCHDOG)[0], shown
            shown += os.read(terminal, 4096)
        return shown

    try:
        yield enter
    finally:
        os.kill(shell, signal.SIGKILL)
        os.waitpid(shell, 0)
        os.close(terminal)


def test_ctrl_c_ctrl_z_and_input_work_in_an_interactive_shell():
    # Python would not run a handler for a signal that arrives just before `input` begins to wait.
    script("""
        heard = {signal.SIGINT, signal.SIGCONT}
        signal.pthread_sigmask(signal.SIG_BLOCK, heard)
        print("listening", flush=True)
        count = 0
        while signal.sigwait(heard) == signal.SIGINT:
            count += 1
            print("interrupted", flush=True)
        print("resumed", flush=True)
        print("read", input(), "after", count + (signal.SIGINT in signal.sigpending()))
        sys.exit(7)
    """)
    with interactive_shell() as enter:
        enter(subprocess.list2cmdline([*RUN, "--", PYTHON, "program.py"]) + "\n", "listening")
        enter("\x03", "interrupted")
        enter("\x1a", "Stopped")
        enter("fg; echo status=$?\n", "resumed")
        assert b"read hello after 1" in enter("hello\n", "status=7")


@pytest.mark.parametrize("wrapper", [["timeout", "20"], []], ids=["its child", "itself"])
def test_a_program_that_makes_its_own_group_can_read_the_terminal(wrapper):
    reader = script(
        f"{bool(wrapper)} or os.setpgid(0, 0)\nprint('listening', flush=True)\nprint('read', input())"
    )
    with interactive_shell() as enter:
        enter(subprocess.list2cmdline([*RUN, "--", *wrapper, *reader]) + "; echo $? END''ED\n", "listening")
        assert b"read hello\r\n0 ENDED" in enter("hello\n", "ENDED")
