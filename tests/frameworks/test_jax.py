"""What a user of JAX is told, and that JAX computes on the simulator."""

import pytest
from harness import PROGRAMS, ZEMEM, execute, first_frame, place, under_zemem


def run(*arguments, **options):
    return under_zemem("jax", ["python", PROGRAMS / "jax_arrays.py", *arguments], **options)


@pytest.mark.parametrize("command", ["run", "check"])
def test_a_correct_program_gets_one_line_which_names_its_pool(command):
    outcome = run(flags=[command])
    assert (outcome.status, outcome.out) == (0, "[0 2 4 6]\n")
    (line,) = outcome.lines
    assert "JAX's own pool hides" in line and "XLA_PYTHON_CLIENT_ALLOCATOR=platform" in line


def test_it_is_silent_for_a_user_who_keeps_the_pools_on_purpose(tmp_path):
    run(flags=["run", "--check=full", "--sycl-pool=keep", f"--report={tmp_path}/memory.json"]).assert_silent()
    assert "JAX's own pool was on" in execute([ZEMEM, "report", tmp_path / "memory.json"]).out


def test_a_request_that_never_fits_is_explained_once():
    outcome = run("huge", flags=["run"])
    assert outcome.out == "refused\n[0 2 4 6]\n"
    assert outcome.ids == ["over-max-alloc"]
    assert f"{place('jax_arrays.py', 'huge')}, via jax.numpy.zeros [" in first_frame(outcome.findings[0])


def test_without_its_pool_it_computes_on_blocks_that_are_aligned_as_on_a_gpu():
    outcome = run("odd_sizes", variables={"XLA_PYTHON_CLIENT_ALLOCATOR": "platform"})
    assert outcome.out == "[2, 42, 4160, 999000]\n[0 2 4 6]\n"
    # Its plugin frees some blocks under running work.
    assert set(outcome.ids) <= {"freed-in-flight"}


@pytest.mark.parametrize(
    "sizes", [[33, 1000], pytest.param([*range(1, 131), 100_000], marks=pytest.mark.slow)], ids=["few", "all"]
)
def test_sums_a_softmax_and_a_product_equal_numpys(sizes):
    outcome = under_zemem(
        "jax", ["python", PROGRAMS / "jax_results.py", *map(str, sizes)], ["check"], timeout=1000
    )
    outcome.assert_passed()
    assert outcome.out == "compared\n"
