"""What a user of llama.cpp is told."""

import pytest
from harness import PROGRAMS, under_zemem


@pytest.mark.parametrize("command", ["run", "check"])
def test_its_buffers_are_named_as_a_blind_spot_and_are_no_leaks(command):
    outcome = under_zemem("llama", ["python", PROGRAMS / "ggml_buffer.py"], flags=[command])
    assert outcome.status == 0
    (line,) = outcome.lines
    assert "llama.cpp's own pool hides" in line
