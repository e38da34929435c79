"""The manual's examples run, its links lead somewhere, and its figures can be renewed."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from benchmarks import publish, speed_page
from benchmarks.workloads import SHAPES, WORKLOADS
from fastimb import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RESULTS = sorted(publish.RESULTS.glob("*.md"))


def examples(page, language="python"):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text("utf-8"))


def commands():
    scripts = "".join(script for page in PAGES for script in examples(page, "sh"))
    return re.findall(r"(?m)^fastimb (?!run )(.*)", scripts.replace("\\\n", " "))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text("utf-8"))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
@pytest.mark.filterwarnings("ignore::fastimb.exceptions.ResamplingWarning")
def test_examples(page, tmp_path, monkeypatch):
    if any("import torch" in example for example in examples(page)):
        pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    names = {"__name__": "__main__"}
    for number, example in enumerate(examples(page), 1):
        if "SparkSession" not in example:
            exec(compile(example, f"{page.name}, example {number}", "exec"), names)


@pytest.mark.usefixtures("spark")
def test_the_spark_example():
    (example,) = (each for page in PAGES for each in examples(page) if "SparkSession" in each)
    exec(example, {"__name__": "__main__"})


def test_the_commands_parse(monkeypatch):
    monkeypatch.setattr(cli, "_exit_code", lambda arguments: 0)
    assert {cli.main(shlex.split(command)) for command in commands()} == {0}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md", *RESULTS], ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_links_to_every_page():
    linked = set(re.findall(r"\]\((docs/[^)#]+)", PAGES[0].read_text("utf-8")))
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= linked


def test_each_benchmark_has_one_place_to_write():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "benchmarks").glob("*.py"))
    sections = set(re.findall(r'publish(?:_times)?\(\s*"([\w-]+)"', source))
    pages = "".join(page.read_text("utf-8") for page in PAGES + RESULTS)
    assert {pages.count(f"<!-- {section} -->") for section in sections} == {1}


def test_a_written_table_keeps_its_figures_and_loses_its_targets(tmp_path, monkeypatch):
    monkeypatch.setattr(publish, "RESULTS", tmp_path)
    (page := tmp_path / "times.md").write_text("Before\n<!-- one --> old <!-- end -->\nAfter")
    table = publish.table(["Rows", "Target", "Seconds"], [[10, "2, missed", 3]])
    publish.publish("one", f"{table}\n\nA | B", write=True)
    table = publish.table(["Rows", "Seconds"], [[10, 3]])
    assert page.read_text() == f"Before\n<!-- one -->\n\n{table}\n\nA | B\n\n<!-- end -->\nAfter"


def test_the_speed_page_and_the_readme_are_rewritten(tmp_path, monkeypatch):
    (tmp_path / "docs").mkdir()
    page, readme = (shutil.copy(ROOT / n, tmp_path / n) for n in ("docs/speed.md", "README.md"))
    monkeypatch.setattr(speed_page, "ROOT", tmp_path)
    same = {"shape": (1000, 4), "seconds": 0.5, "extra_bytes": 1e6, "peer_extra_bytes": 9e6}
    real = [
        same | {"name": "adult", "sampler": "SMOTE", "ratio": 2.5},
        same | {"name": "adult", "sampler": "ENN", "ratio": 41.5},
    ]
    generated = [same | vars(workload) | {"ratio": 7} for workload in WORKLOADS + SHAPES]
    speed_page.write(real, generated)
    text = page.read_text("utf-8")
    assert (
        "| Census income | 1,000 x 4 | **2.5** (0.500 s) | no figure | **42** (0.500 s) |" in text
    )
    assert text.count("| 1,000 x 4 | **7.0** | 0.500 | 1 | 9 |") == len(speed_page.KINDS)
    assert "2.5 to 42 times as fast" in " ".join(readme.read_text("utf-8").split())
