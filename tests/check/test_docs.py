"""The manual's links lead somewhere, and its examples show what the programs really print.

Two kinds of example are run: one that starts with a `$ ` command, and one that example_programs.py has a
program for. The pages leave lines out by writing `...` in their place.
"""

import os
import re
import subprocess
from pathlib import Path

import example_programs
import manual
import pytest
from conftest import WATCHDOG, ZEMEM, environment
from example_programs import PROGRAMS
from manual import ROOT

PAGES_WITH_EXAMPLES = ["README.md", "docs/findings.md", "docs/troubleshooting.md", "docs/sycl-and-python.md"]
EXAMPLES = {one.name: one.text for page in PAGES_WITH_EXAMPLES for one in manual.examples(ROOT / page)}
TRANSCRIPTS = [name for name, text in EXAMPLES.items() if text.startswith("$ ")]

COMMANDS = Path(ZEMEM).parent
SAMPLES = COMMANDS.parents[1] / "samples"
SYCL = ROOT / "build" / "conda" / "sycl"


def without_accidents(text):
    """Masks what depends on the machine or the run: addresses, process ids and the host's free memory."""
    text = re.sub(r"\b0x[0-9a-f]{9,}\b", "ADDRESS", text)
    text = re.sub(r"^  process \d+:", "  process PID:", text, flags=re.MULTILINE)
    text = re.sub(r"^  Host memory: .*", "  Host memory: FIGURES", text, flags=re.MULTILINE)
    return re.sub(r"[\d.]+ [GM]iB is left of the", "SIZE is left of the", text)


def with_ranked_lines(text):
    """Numbers the lines of app.c 1, 2, 3 and so on. Their order must match, but not their distance."""
    numbers = sorted({int(number) for number in re.findall(r"app\.c:(\d+)", text)})
    return re.sub(r"app\.c:(\d+)", lambda line: f"app.c:{numbers.index(int(line[1])) + 1}", text)


def assert_shows(example, output):
    lines = without_accidents(example).splitlines()
    pattern = "".join(r"(?:.*\n)+?" if line.strip() == "..." else re.escape(line + "\n") for line in lines)
    assert re.fullmatch(pattern, without_accidents(output)), f"shown:\n{example}\nprinted:\n{output}"


def output_of(command, **variables):
    """What a terminal would show. stdbuf keeps stdout and stderr in the order in which they were written."""
    path = f"{COMMANDS}:{SAMPLES}:{os.environ['PATH']}"
    return subprocess.run(
        ["stdbuf", "-oL", "bash", "-c", command],
        env=environment(PATH=path, ZEMEM_SIM_CACHE="off", PYTHONUNBUFFERED="1", **variables),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=WATCHDOG,
    ).stdout


@pytest.mark.parametrize("page", manual.pages(), ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_a_file_and_a_heading(page):
    def is_broken(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return not target.exists() or (anchor and anchor not in manual.anchors(target))

    assert [link for link in manual.links(page) if is_broken(link)] == []


def test_every_example_of_app_c_has_a_program_and_the_reverse():
    assert {name for name, text in EXAMPLES.items() if "(app.c:" in text} - set(PROGRAMS) == set()
    assert set(PROGRAMS) - set(EXAMPLES) == set()


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    (folder / "app.c").write_text(example_programs.source())
    headers = Path(__file__).parent / "programs"
    subprocess.run(["cc", "-g", f"-I{headers}", "app.c", "-o", "app", "-lze_loader"], cwd=folder, check=True)
    return folder / "app"


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_finding_is_printed_as_shown(name, app):
    example = EXAMPLES[name]
    output = output_of(f"{PROGRAMS[name].command} -- {app} '{name}'")
    findings = "".join(re.findall(r"^zemem: \w+\[[a-z-]+\]: .*\n(?:  .*\n)*", output, re.MULTILINE))
    if example.startswith("  "):  # some lines from the middle of a finding
        example = f"...\n{example}...\n"
    assert_shows(with_ranked_lines(example), with_ranked_lines(findings))


def dpcpp_variables():
    """What activating the conda environment does for the README's commands."""
    return {
        "CPLUS_INCLUDE_PATH": str(SYCL / "include"),
        "LIBRARY_PATH": str(SYCL / "lib"),
        "LD_RUN_PATH": str(SYCL / "lib"),
    }


@pytest.mark.parametrize("name", TRANSCRIPTS)
def test_a_command_prints_what_is_shown(name):
    Path("samples").symlink_to(ROOT / "samples")
    for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", EXAMPLES[name], re.MULTILINE):
        variables = {}
        if command.startswith("icpx "):
            if not (SYCL / "bin" / "icpx").exists():
                pytest.skip("needs DPC++")
            command = f"{SYCL}/bin/{command} --gcc-toolchain=/usr"
            variables = dpcpp_variables()
        elif command.endswith((" leakyImages", " running_sum.py")) and not (SAMPLES / "leakyImages").exists():
            pytest.skip("needs the SYCL samples")
        assert_shows(shown.rstrip("\n"), output_of(command, **variables))
