"""Reads the project's Markdown pages: their headings, links and fenced examples."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
HEADING = re.compile(r"^#+ (.*)$", re.MULTILINE)


@dataclass(frozen=True)
class Example:
    """A fenced block with no language, which is how the pages show a program's output."""

    name: str  # "findings.md#leak", and "findings.md#leak/2" for the second under that heading
    text: str


def pages():
    """A symbolic link is left out, because its relative links hold only where the page really is."""
    found = [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]
    return sorted(page for page in found if not page.is_symlink())


def without_fences(text):
    return FENCE.sub("", text)


def anchor_of(heading):
    """The anchor that GitHub gives a heading."""
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


def anchors(page):
    return {anchor_of(heading) for heading in HEADING.findall(without_fences(page.read_text()))}


def links(page):
    """The targets of the page's links and images, except those on the web."""
    text = re.sub(r"`[^`\n]*`", "", without_fences(page.read_text()))
    return [target for target in re.findall(r"\]\(([^)\s]+)\)", text) if "://" not in target]


def examples(page):
    text = page.read_text()
    counts = {}
    for fence in FENCE.finditer(text):
        if fence[1]:
            continue
        section = f"{page.name}#{anchor_of(HEADING.findall(without_fences(text[: fence.start()]))[-1])}"
        counts[section] = counts.get(section, 0) + 1
        yield Example(section if counts[section] == 1 else f"{section}/{counts[section]}", fence[2])
