"""dpnp computes on the simulator, also where it calls oneMKL."""

import json
import re

import pytest
from harness import CONDA, PROGRAMS, execute, on_both_adapters, under_zemem

SAMPLE_SIZE = 3000


def assert_equals_numpy(operation, sizes, adapter=1):
    command = ["python", PROGRAMS / "dpnp_algebra.py", operation, *map(str, sizes)]
    outcome = under_zemem("dpnp", command, ["check"], adapter, timeout=3000)
    outcome.assert_passed()
    assert outcome.printed == ["compared"]


@on_both_adapters
def test_products_equal_numpys(adapter):
    assert_equals_numpy("product", [3, 70], adapter)


# At these sizes oneMKL's kernels rely on how a GPU runs a sub-group.
@pytest.mark.parametrize(("operation", "sizes"), [("fft", [10, 14, 128]), ("cholesky", [20, 33])])
def test_kernels_that_assume_lock_step_equal_numpys(operation, sizes):
    assert_equals_numpy(operation, sizes)


# oneMKL links the first from two modules, and swaps the second's rows in lock step.
@pytest.mark.parametrize("operation", ["magnitude", "batched_solve"])
def test_complex_functions_equal_numpys(operation):
    assert_equals_numpy(operation, [5])


@pytest.mark.slow
@pytest.mark.parametrize(("operation", "largest"), [("fft", 256), ("cholesky", 70)])
def test_every_size_equals_numpys(operation, largest):
    assert_equals_numpy(operation, range(1, largest + 1))


KNOWN_BUGS = [
    # dpnp's masked copy reads past a local array, and drops the value.
    r"kernel masked_extract_\w+<.* reads .* array in local memory",
    # One of its distributions leaks, and so does oneMKL's getrf when it throws for a singular matrix.
    r"\[leak\].*via dpnp.random.noncentral_chisquare",
    r"\[leak\].*allocated at \S*singular\S* \S+ via dpnp.linalg.* oneMKL",
    # oneMKL copies an operand in host memory without waiting for it, and frees the copy too early.
    r"\[missing-wait\]: a copy reads a \d+-byte host block.*\n  at \S+ \(test_usm_type.py[^\n]* oneMKL",
    r"\[freed-in-flight\].*allocated at \S+ \(test_usm_type.py[^\n]* oneMKL",
    # A test computes with an array that it has left empty.
    r"\[uninitialized-read\].*allocated at TestStdVar.test_empty \S+ via dpnp.empty",
]


def is_dpnps_own_bug(finding):
    return any(re.search(pattern, "\n".join(finding), re.DOTALL) for pattern in KNOWN_BUGS)


def failures_among(results):
    return {name: result for name, result in results.items() if result["outcome"] == "failed"}


def failures_on_opencl(tests, folder):
    """Those that also fail without zemem, on SYCL's OpenCL device for the CPU."""
    (folder / "chosen.json").write_text(json.dumps(tests))
    prefix = CONDA / "dpnp"
    variables = {"ONEAPI_DEVICE_SELECTOR": "opencl:cpu", "OCL_ICD_FILENAMES": f"{prefix}/lib/libintelocl.so"}
    variables.update(LD_LIBRARY_PATH=f"{prefix}/lib", PYTHONPYCACHEPREFIX=str(CONDA / "pycache"))
    files = [folder / "opencl.json", folder / "chosen.json"]
    assert (
        execute([prefix / "bin/python", PROGRAMS / "dpnp_sample.py", "0", *files], variables, 1000).status
        == 0
    )
    return failures_among(json.loads(files[0].read_text()))


@pytest.mark.slow
def test_its_own_tests_pass_or_are_refused_with_a_reason(tmp_path):
    command = ["python", PROGRAMS / "dpnp_sample.py", str(SAMPLE_SIZE), tmp_path / "results.json"]
    outcome = under_zemem("dpnp", command, ["check"], timeout=10000)
    assert [finding for finding in outcome.findings if not is_dpnps_own_bug(finding)] == []
    results = json.loads((tmp_path / "results.json").read_text())
    assert len(results) == SAMPLE_SIZE
    failed = failures_among(results)
    assert len(failed) <= sum(result["outcome"] != "skipped" for result in results.values()) / 100, list(
        failed
    )
    unexplained = {
        name: result for name, result in failed.items() if "zemem simulator: " not in result["stderr"]
    }
    # A few of its tests use what NumPy has removed.
    assert not unexplained or failures_on_opencl(unexplained, tmp_path).keys() == unexplained.keys()
