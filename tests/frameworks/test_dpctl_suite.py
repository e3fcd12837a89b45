"""dpctl's own tests, as its wheel has them. They show one real leak, and must get no other finding."""

import pytest
from harness import first_frame, on_both_adapters, under_zemem


@pytest.mark.slow
@on_both_adapters
def test_only_dpctls_real_leak_is_found(adapter):
    command = ["pytest", "-q", "-p", "no:cacheprovider", "--pyargs", "dpctl"]
    # These two build extensions, with tools that the environment lacks.
    command += ["-k", "not test_c_headers and not test_cython_api"]
    outcome = under_zemem("dpnp", command, ["check"], adapter, timeout=3000)
    assert outcome.status == 1 and set(outcome.ids) == {"leak"}
    assert outcome.lines[-1].startswith("zemem: check failed: "), "pytest itself has failed"
    for finding in outcome.findings:
        assert "at test_memory_construction_from_other_memory_objects (test_sycl_usm.py:" in first_frame(
            finding
        )
