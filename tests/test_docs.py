"""The manual's examples run, its links lead somewhere, and its tables are those of the raw results."""

import re
import shlex
from pathlib import Path

import openpyxl
import pytest
from support import ROOT, make_rows, write_csv

from benchmarks import tables

PAGES = [ROOT / "README.md", ROOT / "benchmarks/README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language, *pages):
    texts = ((ROOT / "docs" / page).read_text("utf-8") for page in pages)
    return [block for text in texts for block in re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)]


@pytest.fixture
def news():
    write_csv("news.csv", make_rows(40, noise=0.2), ["text", "label"])
    write_csv("test.csv", make_rows(9, seed=1), ["text", "label"])


def test_python_examples_run(news, tiny):
    names = {}
    for block in blocks("python", "api.md"):
        exec(block.replace("albert/albert-base-v2", tiny("albert")), names)
    assert list(names["scores"]["p_wrong"])[::2] == [0, 1]
    assert 0 < names["outputs"].quality < 1


def test_commands_run(news, tiny, cli):
    for line in "".join(blocks("bash", "reviewing.md", "commands.md", "running.md")).splitlines():
        if line.startswith("# Fill in"):
            book = openpyxl.load_workbook("check.xlsx")
            book.active["D2"] = "yes"
            book.save("check.xlsx")
        else:
            words = shlex.split(line)[1:]
            cli(*words, *(["--model", tiny(), "--max-steps", 1] if words[0] in ("train", "compare") else []))
    assert all(Path(name).exists() for name in ("best-labels.csv", "comparison/comparison.csv", "noisy.csv"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_tables_are_those_of_the_raw_results():
    page = tables.PAGE.read_text("utf-8")
    assert tables.filled(page) == page, "Run python -m benchmarks.tables"
