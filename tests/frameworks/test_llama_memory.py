"""What a user of llama.cpp is told about its tensors and its buffers."""

import re

import pytest
from harness import PROGRAMS, ZEMEM, execute, line_with, place, under_zemem


def use_view(*arguments):
    return under_zemem("llama", ["python", PROGRAMS / "ggml_tensors.py", *arguments])


@pytest.mark.parametrize(
    ("use", "access", "answer"),
    [
        ("copy", "zeCommandListAppendMemoryCopy reads 104 bytes at offset 0", "190.0\n"),
        ("compute", "reads 4 bytes at offset 80", "2470.0\n30.0\n"),
    ],
)
def test_an_access_past_a_tensor_has_the_tensors_name(use, access, answer):
    outcome = use_view(use)
    assert (outcome.status, outcome.ids) == (1, ["out-of-bounds"])
    finding = outcome.findings[0]
    assert f'{access} of the 80-byte tensor "scores"' in finding[0]
    assert finding[1].startswith("  It lies at offset 0 of the buffer SYCL0, a ")
    assert place("ggml_tensors.py", use) in "\n".join(finding)
    assert place("ggml_tensors.py", "placement") in "\n".join(finding)
    twin = use_view(use, "right")
    assert (twin.status, twin.ids, twin.out) == (0, [], answer)


@pytest.fixture
def load(tmp_path):
    def run(total, tokens):
        command = ["python", PROGRAMS / "llama_load.py", tmp_path / "model.gguf", str(tokens)]
        flags = ["run", f"--report={tmp_path}/memory.json"]
        return under_zemem("llama", command, flags, variables={"ZEMEM_SIM_TOTAL": total})

    return run


def test_a_model_that_is_too_large_is_named_as_weights(load):
    outcome = load("16MiB", 256)
    assert outcome.out == "refused\n"
    finding = outcome.findings[0]
    assert finding[1] == "  The request is for llama.cpp's weights."
    assert "fewer layers" in finding[-1] and "no setting" not in outcome.err


def test_a_context_that_is_too_long_is_named_as_kv_cache(load):
    outcome = load("64MiB", 8192)
    assert outcome.out == "refused\n"
    finding = outcome.finding("out-of-memory")
    assert finding[1] == "  The request is for llama.cpp's KV cache."
    assert line_with(finding, "llama.cpp holds") == "  llama.cpp holds 22 MiB of weights."
    assert "shorter context" in finding[-1]


def test_a_report_of_a_model_that_fits_names_its_buffers(load, tmp_path):
    outcome = load("256MiB", 1024)
    assert (outcome.out, outcome.ids) == ("loaded\n", [])
    summary = execute([ZEMEM, "report", tmp_path / "memory.json"]).out
    holds = re.search(r"llama.cpp holds .*", summary)[0]
    assert "22 MiB of weights" in holds and "6 MiB of KV cache" in holds and "of compute buffers" in holds
