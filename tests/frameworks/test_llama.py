"""What a user of llama.cpp is told, and that llama.cpp computes on the simulator."""

import pytest
from harness import CONDA, PROGRAMS, execute, under_zemem


@pytest.mark.parametrize("command", ["run", "check"])
def test_its_buffers_are_named_as_a_blind_spot_and_are_no_leaks(command):
    outcome = under_zemem("llama", ["python", PROGRAMS / "ggml_buffer.py"], flags=[command])
    assert outcome.status == 0
    (line,) = outcome.lines
    assert "llama.cpp's own pool hides" in line


@pytest.mark.slow
@pytest.mark.parametrize("weights", ["F16", "Q4_0"])
def test_all_layers_on_the_gpu_give_the_cpus_tokens(tmp_path, weights):
    model = tmp_path / "tiny.gguf"
    assert execute([CONDA / "llama/bin/python", PROGRAMS / "tiny_model.py", model, weights]).status == 0

    def generate(place, command):
        arguments = [model, place, "16", *map(str, range(5, 250, 20))]
        return under_zemem(
            "llama", ["python", PROGRAMS / "greedy_tokens.py", *arguments], [command], timeout=1000
        )

    expected = generate("cpu", "run").out.split()
    assert len(set(expected)) > 8, "a model that repeats itself would hide wrong results"
    outcome = generate("gpu", "check")
    outcome.assert_passed()
    assert "offloaded 3/3 layers to GPU" in outcome.err
    assert outcome.printed[-1].split() == expected
