"""plugin_speed.py ZEMEM: the time that the pytest plugin adds to a test, under `zemem check`.

`tests/run --bench-pytest` runs this. The suite times itself, so pytest's start and its fixture do not count.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ROUNDS = 3
SUITE = """
import os, statistics, time, pytest
from level_zero import allocate_on_device, free
starts = []

@pytest.fixture(scope="module", autouse=True)
def live_blocks():
    blocks = [allocate_on_device(64) for _ in range(int(os.environ["LIVE_BLOCKS"]))]
    yield
    with open("seconds", "w") as file:
        print(statistics.median(later - earlier for earlier, later in zip(starts, starts[1:])), file=file)
    for block in blocks:
        free(block)

@pytest.mark.parametrize("case", range(1000))
def test_small(case):
    starts.append(time.perf_counter())
    free(allocate_on_device(64))
"""


def milliseconds_per_test(zemem: str, live_blocks: int, plugin: list[str]) -> float:
    paths = f"{ROOT}/python:{ROOT}/tests/check/programs"
    variables = {"PYTHONPATH": paths, "PYTHONDONTWRITEBYTECODE": "1", "LIVE_BLOCKS": str(live_blocks)}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_suite.py").write_text(SUITE)
        command = [zemem, "check", "--simulate", "--", sys.executable, "-m", "pytest", "-q", *plugin]
        done = subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True)
        if done.returncode != 0:
            raise SystemExit(done.stdout + done.stderr)
        return 1000 * float(Path(folder, "seconds").read_text())


def main(zemem: str) -> None:
    print(
        "live blocks   without      with     added  ratio  (milliseconds for a test; target: under 1 added)"
    )
    for live_blocks in (0, 100_000):
        rounds = [
            [
                milliseconds_per_test(zemem, live_blocks, plugin)
                for plugin in ([], ["-p", "zemem.pytest_plugin"])
            ]
            for _ in range(ROUNDS)
        ]
        without, with_plugin = map(statistics.median, zip(*rounds, strict=True))
        added = with_plugin - without
        print(f"{live_blocks:11} {without:9.3f} {with_plugin:9.3f} {added:9.3f} {with_plugin / without:6.2f}")


if __name__ == "__main__":
    main(os.path.abspath(sys.argv[1]))
