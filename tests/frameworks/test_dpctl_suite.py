"""dpctl's own tests, as its wheel has them. They show one real leak, and must get no other finding."""

from harness import first_frame, on_both_adapters, under_zemem


@on_both_adapters
def test_only_dpctls_real_leak_is_found(adapter):
    command = ["pytest", "-q", "-p", "no:cacheprovider", "--pyargs", "dpctl"]
    outcome = under_zemem("dpnp", command, ["check"], adapter, timeout=3000)
    assert outcome.status == 1 and set(outcome.ids) == {"leak"}
    for finding in outcome.findings:
        assert "(test_sycl_usm.py:" in first_frame(finding)
