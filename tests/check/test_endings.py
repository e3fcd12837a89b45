"""What is still checked, and named, in the last moments of a process."""

from pathlib import Path

import pytest
from conftest import CHECK, RUN, compiled, hidden, ids, run, script, verdict


@pytest.mark.parametrize("ending", ["_exit", "_Exit", "quick_exit"])
def test_an_overrun_of_a_live_block_is_found_without_a_normal_exit(ending):
    result = run(*RUN, "--", *script(f"overrun_and_keep()\nctypes.CDLL(None).{ending}(0)"))
    assert (result.returncode, ids(result)) == (9, ["overrun"]), result.stderr


def test_an_overrun_of_a_live_block_is_found_in_a_forked_worker():
    program = script("""
        import multiprocessing
        correct()
        worker = multiprocessing.get_context("fork").Process(target=overrun_and_keep)
        worker.start()
        worker.join()
    """)
    result = run(*CHECK, "--", *program)
    assert (result.returncode, ids(result)) == (1, ["overrun"]), result.stderr


@pytest.mark.parametrize(
    "ending",
    [
        "if (vfork() == 0) _exit(0); raise(SIGKILL);",
        "if (fork() == 0) _exit(0); wait(NULL); raise(SIGKILL);",
        "signal(SIGUSR1, _exit); raise(SIGUSR1);",
        'execlp("true", "true", NULL);',
    ],
    ids=["vfork", "fork", "handler", "exec"],
)
def test_no_block_is_looked_at_where_that_is_unsafe_and_the_verdict_says_so(ending):
    source = """
        #include <signal.h>
        #include <sys/wait.h>
        #include <unistd.h>
        int main(void) {
          const ze_host_mem_alloc_desc_t desc = {ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
          void* block;
          zeMemAllocHost(allocate_one_block().context, &desc, 100, 0, &block);
          ((char*)block)[100] = 1;
          ENDING
        }
    """
    result = run(*CHECK, "--", *hidden([compiled(source.replace("ENDING", ending), "program")]))
    assert (result.returncode, ids(result)) == (0, []), result.stderr
    assert "a signal or exec also skips the check of red zones" in verdict(result)


def test_a_leak_in_a_librarys_destructor_has_its_names_and_can_be_suppressed():
    source = """
        void start(void) { free_one_block(allocate_one_block()); }
        __attribute__((destructor)) static void say_goodbye(void) { allocate_one_block(); }
    """
    library = compiled(source, "libfarewell.so", "-shared", "-fPIC")
    program = compiled("void start(void);\nint main(void) { start(); }", "program", library)
    result = run(*RUN, "--", program)
    assert (result.returncode, ids(result)) == (9, ["leak"]), result.stderr
    assert "say_goodbye (libfarewell.so.c:" in result.stderr
    Path("rules").write_text("leak:say_goodbye\n")
    assert run(*RUN, "--suppressions=rules", "--", program).returncode == 0
