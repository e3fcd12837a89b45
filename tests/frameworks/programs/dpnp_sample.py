"""Runs a seeded sample of dpnp's own tests, and writes what became of each as JSON.

dpnp_sample.py SIZE RESULTS [EARLIER]; with the results of an EARLIER run it takes that run's tests.
"""

import hashlib
import json
import sys
from pathlib import Path

import pytest
from _pytest.skipping import evaluate_skip_marks

SEED = "zemem"


class Sample:
    def __init__(self, size, earlier):
        self.size = size
        self.earlier = earlier
        self.results = {}

    def choose(self, items):
        """One test of each file, and the rest from all alike. A smaller sample is a part of a larger one."""
        if self.earlier is not None:
            return {item for item in items if item.nodeid in self.earlier}
        shuffled = sorted(items, key=lambda item: hashlib.sha256((SEED + item.nodeid).encode()).digest())
        files, firsts, others = set(), [], []
        for item in shuffled:
            if (item.path not in files or len(others) < self.size) and not evaluate_skip_marks(item):
                (others if item.path in files else firsts).append(item)
                files.add(item.path)
        return set((firsts + others)[: self.size])

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items):
        chosen = self.choose(items)
        items[:] = [item for item in items if item in chosen]

    def pytest_runtest_logreport(self, report):
        result = self.results.setdefault(report.nodeid, {"outcome": "passed", "seconds": 0})
        result["seconds"] += report.duration
        if not report.passed:
            result.update(outcome=report.outcome, text=report.longreprtext, stderr=report.capstderr)


size, results, *earlier = sys.argv[1:]
sample = Sample(int(size), json.loads(Path(earlier[0]).read_text()) if earlier else None)
status = pytest.main(["-q", "-p", "no:cacheprovider", "--tb=short", "--pyargs", "dpnp.tests"], [sample])
Path(results).write_text(json.dumps(sample.results, indent=1))
# The results tell of failed tests, so that the status is left to zemem's findings.
sys.exit(0 if status in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED) else status)
