"""The command line as a scheduler sees it: exit codes, streams, and what is left on disk."""

import json
import os
import signal
import subprocess
import sys
import textwrap

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import csv
from sklearn.base import BaseEstimator

import fastimb
from fastimb._engine.notices import setting, with_spelling
from fastimb._engine.threads import Workers
from fastimb.cli import main
from fastimb.cli._printing import as_flag
from tests.batch.batch_cases import float_table

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")
RESAMPLE = ["resample", "in.parquet", "out.parquet", "--target", "label"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pq.write_table(float_table(), "in.parquet")
    os.mkdir("scratch")
    return tmp_path


def left_behind(folder):
    return sorted(path.name for path in folder.rglob("*") if path.name != "scratch")


def in_a_process(prelude, *options):
    script = f"{textwrap.dedent(prelude)}\nfrom fastimb.cli import main\nraise SystemExit(main())"
    return subprocess.Popen(
        [sys.executable, "-c", script, *RESAMPLE, "--scratch", "scratch", *options],
        env=os.environ | {"PYTHONPATH": os.path.dirname(fastimb.__path__[0])},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def test_a_job_writes_its_rows_its_report_and_plain_log_lines(folder, capsys):
    options = ["--ratio", "0.5", "--seed", "3", "--set", "k_neighbors=2", "--report", "run.json"]
    assert main([*RESAMPLE, *options, "--lineage", "--scratch", "scratch"]) == 0
    sampler = fastimb.SMOTE(sampling_strategy=0.5, random_state=3, k_neighbors=2)
    expected = fastimb.resample(float_table(), "label", sampler, lineage=True)
    assert pq.read_table("out.parquet").equals(expected.data)
    report = json.loads((folder / "run.json").read_text())
    assert (report["seed"], report["parameters"]["k_neighbors"]) == (3, 2)
    assert list(report["output"]["counts"].values()) == list(expected.counts_after.values())
    out, log = capsys.readouterr()
    assert "Wrote out.parquet (SMOTE, seed 3)" in out
    assert "write: done" in log
    assert "\r" not in log
    assert left_behind(folder) == ["in.parquet", "out.parquet", "run.json"]


def test_a_terminal_gets_bars_and_quiet_gets_nothing(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert main(RESAMPLE) == 0
    bars = capsys.readouterr().err
    assert f"\rwrite     [{'#' * 16}]" in bars
    assert max(map(len, bars.splitlines())) < 80, "a line that wraps cannot be drawn over"
    assert main([*RESAMPLE, "--overwrite", "--quiet"]) == 0
    assert capsys.readouterr() == ("", "")


def test_inspect_plans_what_resample_does(capsys):
    assert main(["inspect", "in.parquet", "--target", "label", "--ratio", "0.5", "--json"]) == 0
    plan = json.loads(capsys.readouterr().out)
    assert [column["role"] for column in plan["columns"]] == [*["number"] * 3, "target"]
    needed = plan["memory"]["needed"]
    assert main([*RESAMPLE, "--ratio", "0.5", "--memory", str(needed - 1)]) == 4
    assert main([*RESAMPLE, "--ratio", "0.5", "--memory", str(needed)]) == 0
    assert len(pq.read_table("out.parquet")) == plan["output"]["rows"]
    assert main(["inspect", "in.parquet", "--target", "label"]) == 0
    assert "SMOTE streams" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        (["--target", "lable"], 2, "Did you mean 'label'"),
        (["--method", "smot"], 2, "Try smote"),
        (["--method", "no.such:Sampler"], 2, "PYTHONPATH"),
        (["--method", "fastimb:Smote"], 2, "no attribute 'Smote'"),
        (["--method", "fastimb:resample"], 2, "not a class with fit_resample"),
        (["--method", f"{__name__}:Every"], 2, "argument: 'step'"),
        (["--set", "k=3"], 2, "k_neighbors"),
        (["--set", "k_neighbors=0"], 2, "k_neighbors"),
        (["--ratio", "2"], 2, "ratio"),
        (["--method", "tomek", "--ratio", "0.5"], 2, "takes no ratio"),
        (["--memory", "plenty"], 2, "'1GB'"),
        (["--decimal", ","], 2, "is Parquet"),
        (["--report", "out.parquet"], 2, "cannot both be"),
        (["--target", "x0", "--ratio", "0.5"], 3, "class"),
        (["--method", "kmeans-smote", "--set", "cluster_balance_threshold=1"], 3, "No cluster"),
        (["--memory", "100MB"], 4, "Pass --memory"),
        (["--scratch", "nowhere"], 5, "nowhere"),
        (["--report", "in.parquet", "--overwrite"], 5, "is the input"),
    ],
)
def test_a_mistake_gets_a_code_and_a_line(options, code, words, folder, capsys):
    assert main([*RESAMPLE, "--quiet", *options]) == code
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("fastimb: error: ")
    assert words in line
    assert left_behind(folder) == ["in.parquet"]


class Every(BaseEstimator):
    def __init__(self, step):
        self.step = step

    def fit_resample(self, X, y):
        self.sample_indices_ = np.arange(0, len(y), self.step)
        return X[:: self.step], y[:: self.step]


def test_a_users_own_sampler_runs_by_name():
    assert main([*RESAMPLE, "--method", f"{__name__}:Every", "--set", "step=3"]) == 0
    assert pq.read_table("out.parquet").equals(float_table()[::3])


def test_a_missing_gpu_is_found_before_anything_is_read(folder, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    (folder / "in.parquet").write_text("reading this would end with code 3")
    assert main([*RESAMPLE, "--method", "smote-enn", "--device", "cuda"]) == 2
    assert "cupy" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("holder", "values", "keywords", "flags"),
    [
        (
            "",
            {"carry": ["a b", "it's"]},
            """carry=['a b', "it's"]""",
            """--carry 'a b' 'it'"'"'s'""",
        ),
        (
            "",
            {"together": [["a"], ["b"]]},
            "together=[['a'], ['b']]",
            "--together 'a' --together 'b'",
        ),
        ("", {"scratch": ...}, "scratch=...", "--scratch"),
        ("", {"only_new": True}, "only_new=True", "--only-new"),
        (
            "C",
            {"header": False, "decimal": ";"},
            "C(header=False, decimal=';')",
            "--no-header --decimal ';'",
        ),
    ],
)
def test_advice_is_spelled_for_its_reader_on_any_thread(holder, values, keywords, flags):
    def advise(span):
        said.append(setting(holder, **values))

    said = []
    with_spelling(as_flag, Workers(2).each, advise, 2, 1)
    advise(None)
    assert said == [flags, flags, keywords]


def test_a_users_text_that_looks_like_a_keyword_is_left_alone(capsys):
    assert main([*RESAMPLE, "--method", "no overwrite=True"]) == 2
    assert "no overwrite=True" in capsys.readouterr().err


def test_neither_the_input_nor_an_earlier_output_is_replaced(folder):
    before = (folder / "in.parquet").read_bytes()
    (folder / "out.parquet").write_text("last night")
    assert main(RESAMPLE) == 5
    assert (folder / "out.parquet").read_text() == "last night"
    os.link("in.parquet", "twin.parquet")
    for name in ("in.parquet", "./scratch/../in.parquet", "twin.parquet"):
        assert main(["resample", "in.parquet", name, "--target", "label", "--overwrite"]) == 5
    assert (folder / "in.parquet").read_bytes() == before


def test_a_class_smaller_than_k_is_a_notice(capsys):
    pq.write_table(pa.table({"x": range(0, 60, 3), "label": [*"a" * 16, *"bbbc"]}), "in.parquet")
    assert main([*RESAMPLE, "--quiet"]) == 0
    assert "fastimb: notice: " in capsys.readouterr().err
    assert len(pq.read_table("out.parquet")) == 48


def test_formulas_and_quoted_names_stay_text(folder, capsys):
    cells = ["=1+1", "@SUM(A1)", "-5", "+cmd|x"] * 5
    table = pa.table({'x"; DROP --': range(20), "=note": cells, "label": [0] * 16 + [1] * 4})
    csv.write_csv(table, "in.csv")
    job = ["resample", "in.csv", "out.csv", "--target", "label", "--method", "random-over"]
    assert main(job) == 3
    assert "would run as a formula. Pass --escape-formulas" in capsys.readouterr().err
    assert not (folder / "out.csv").exists()
    assert main([*job[:2], "kept.parquet", *job[3:]]) == 0
    assert pq.read_table("kept.parquet")[:20].equals(table)
    assert main([*job, "--escape-formulas"]) == 0
    escaped = csv.read_csv("out.csv")["'=note"][:4].to_pylist()
    assert escaped == ["'=1+1", "'@SUM(A1)", "-5", "'+cmd|x"]


STALL_WHILE_WRITING = """
    import time
    from fastimb._engine.progress import Progress
    def stall(progress, *arguments):
        if progress._stage != "write":
            return
        print("writing", flush=True)
        time.sleep(300)
    Progress.reach = stall
"""


@posix
@pytest.mark.parametrize(("name", "code"), [("SIGKILL", -9), ("SIGTERM", 143), ("SIGINT", 130)])
def test_a_signal_leaves_the_earlier_output_and_nothing_else(name, code, folder):
    options = ["--overwrite", "--report", "run.json"]
    assert main([*RESAMPLE, *options]) == 0
    earlier = json.loads((folder / "run.json").read_text())
    (folder / "out.parquet").write_text("last night")
    hear_ctrl_c = "    import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    with in_a_process(STALL_WHILE_WRITING + hear_ctrl_c, *options) as job:
        assert job.stdout.readline() == "writing\n"
        job.send_signal(getattr(signal, name))
        assert "Traceback" not in job.communicate(timeout=120)[1]
    assert job.returncode == code
    assert (folder / "out.parquet").read_text() == "last night"
    if name != "SIGKILL" or sys.platform == "linux":
        assert left_behind(folder) == ["in.parquet", "out.parquet", "run.json"]
    report = json.loads((folder / "run.json").read_text())
    assert report["status"] == ("running" if name == "SIGKILL" else "failed")
    assert report["previous"] == earlier


@posix
def test_a_job_clears_the_scratch_files_of_a_killed_one_and_of_no_other(folder):
    command = [sys.executable, "-m", "fastimb", "resample", "-", "piped.parquet", *RESAMPLE[3:]]
    environment = os.environ | {"PYTHONPATH": os.path.dirname(fastimb.__path__[0])}
    other = [*RESAMPLE, "--method", "random-over", "--scratch", "scratch", "--overwrite"]
    (mine := folder / "scratch" / "fastimb-job-notes").mkdir()
    with subprocess.Popen(
        [*command, "--scratch", "scratch"], stdin=subprocess.PIPE, env=environment
    ) as job:
        job.stdin.write(bytes(1 << 22))  # more than a pipe holds, so the job has begun to copy it
        job.stdin.flush()
        held = left_behind(folder / "scratch")
        assert main(other) == 0
        job.kill()
    assert left_behind(folder / "scratch") == held != [mine.name]
    assert main(other) == 0
    assert left_behind(folder / "scratch") == [mine.name]


@posix
@pytest.mark.parametrize(("limit", "words"), [(2000, "scratch folder"), (200_000, "out.parquet")])
def test_a_full_disk_is_named_and_leaves_nothing(limit, words, folder):
    fill_up = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))"
    with in_a_process(fill_up, "--set", 'sampling_strategy={"1": 100000}', "--quiet") as job:
        log = job.communicate(timeout=600)[1]
    assert job.returncode == 5
    assert words in log
    assert "Traceback" not in log
    assert left_behind(folder) == ["in.parquet"]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("method", "spare"), [("smote", 0), ("random-under", 0), ("smote", 250 * 10**6)]
)
def test_a_table_larger_than_the_spare_budget_stays_within_it(method, spare):
    pq.write_table(float_table(1_500_000, 0.005, 24), "in.parquet", use_dictionary=False)
    budget = fastimb.files.inspect("in.parquet", "label", method)["memory"]["needed"] + spare
    options = ["--method", method, "--memory", str(budget), "--set", "n_jobs=16"]
    tell_peak = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()))"
    with in_a_process(tell_peak, *options) as job:
        status = job.communicate(timeout=600)[0].split()
    assert job.returncode == 0
    assert 1024 * int(status[status.index("VmHWM:") + 1]) < budget


def test_the_demo(capsys):
    assert main(["demo", "--rows", "2000"]) == 0
    assert "Before  2,000 rows" in capsys.readouterr().out
