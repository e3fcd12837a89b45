"""scikit-learn-intelex computes on the simulator."""

import pytest
from harness import PROGRAMS, under_zemem


@pytest.mark.slow
@pytest.mark.parametrize("model", ["kmeans", "pca", "forest"])
def test_a_model_agrees_with_scikit_learns(model):
    outcome = under_zemem(
        "sklearn", ["python", PROGRAMS / "sklearn_models.py", model], ["check"], timeout=1000
    )
    outcome.assert_passed()
    assert outcome.printed == ["compared"]
