"""Times a seeded sample of dpnp's own tests on the simulator, against SYCL's OpenCL device for the CPU.

`tests/run --bench-dpnp [SIZE]` installs dpnp and runs this. Both ways use the same engine. Only the tests are
timed, and not their collection.
"""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CONDA = ROOT / "build" / "conda"
PREFIX = CONDA / "dpnp"


def run_sample(
    size: int, results: Path, wrapper: list[str], variables: dict[str, str], like: Path | None
) -> dict:
    environment = {
        "HOME": str(results.parent),
        "PATH": f"{PREFIX}/bin:/usr/bin:/bin",
        "LD_LIBRARY_PATH": f"{CONDA}/level-zero-1.29.0/loader-only:{PREFIX}/lib",
        "PYTHONPYCACHEPREFIX": str(CONDA / "pycache"),
        **variables,
    }
    program = ROOT / "tests/frameworks/programs/dpnp_sample.py"
    command = [*wrapper, "python", program, str(size), results, *([like] if like else [])]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, cwd=results.parent)
    if done.returncode != 0:
        raise SystemExit(
            f"{done.stdout[-2000:]}{done.stderr[-2000:]}The run ended with status {done.returncode}."
        )
    return json.loads(results.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", type=int, nargs="?", default=3000, help="the number of tests")
    parser.add_argument("--check", action="store_true", help="use `zemem check`, and not `zemem run`")
    options = parser.parse_args()
    zemem = os.environ.get("ZEMEM_TESTED_COMMAND", str(ROOT / "build/release/bin/zemem"))
    simulate = [zemem, "check" if options.check else "run", "--simulate", "--"]
    opencl = {"ONEAPI_DEVICE_SELECTOR": "opencl:cpu", "OCL_ICD_FILENAMES": f"{PREFIX}/lib/libintelocl.so"}
    # The folder is the runs' home, so the cache starts out empty.
    with tempfile.TemporaryDirectory() as folder:
        first, later = Path(folder, "first.json"), Path(folder, "later.json")
        runs = {"simulator, cold cache": run_sample(options.size, first, simulate, {}, None)}
        runs["simulator, warm cache"] = run_sample(options.size, later, simulate, {}, first)
        runs["OpenCL"] = run_sample(options.size, later, [], opencl, first)
    # A test that fails or is skipped does less work.
    passed = (
        {name for name, result in run.items() if result["outcome"] == "passed"} for run in runs.values()
    )
    common = set.intersection(*passed)
    seconds = {way: sum(run[name]["seconds"] for name in common) for way, run in runs.items()}
    print(f"{len(common)} of {options.size} tests passed in all three runs.")
    for way, target in {"OpenCL": None, "simulator, cold cache": 1.5, "simulator, warm cache": 0.5}.items():
        ratio = (
            f"{seconds[way] / seconds['OpenCL']:6.2f} of OpenCL's time; the target is {target}"
            if target
            else ""
        )
        print(f"{way:22}{seconds[way]:8.1f} s{ratio}")


main()
