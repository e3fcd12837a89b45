"""scikit-learn-intelex computes on the simulator."""

import pytest
from harness import PROGRAMS, under_zemem

pytestmark = pytest.mark.slow


def fit(model):
    command = ["python", PROGRAMS / "sklearn_models.py", model]
    outcome = under_zemem("sklearn", command, ["check"], timeout=1000)
    assert outcome.printed == ["compared"]
    return outcome


def test_pca_agrees_with_scikit_learns():
    fit("pca").assert_passed()


# oneDAL's assign_clusters ignores the events that it is given, so nothing ever waits for those commands.
def test_kmeans_agrees_with_scikit_learns_but_misses_waits():
    outcome = fit("kmeans")
    assert set(outcome.ids) <= {"missing-wait", "freed-in-flight"}
    assert any("select_min_distance" in finding[0] for finding in outcome.findings)


# oneDAL drops the event of the fill that clears the features' importances.
def test_the_forest_agrees_with_scikit_learns_but_misses_a_wait():
    outcome = fit("forest")
    assert outcome.ids == ["missing-wait"]
    assert "update_mdi_var_importance" in outcome.findings[0][0]
