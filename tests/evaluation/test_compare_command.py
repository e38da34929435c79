import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

from fastimb.cli import main
from fastimb.evaluation import _file

rng = np.random.default_rng(0)
IS_BAD = rng.random(300) < 0.2
TABLE = pd.DataFrame(
    {
        "amount": (rng.normal(size=300) + IS_BAD).round(2),
        "town": rng.choice(["Århus", "Bern", None], 300),
        "customer": rng.integers(30, size=300),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(40, size=300), "D"),
        "answer": IS_BAD * 1,
        "gaps": np.where(np.arange(300) < 3, np.nan, 1),
        "label": np.where(IS_BAD, "<bad>", "fine"),
    }
)


@pytest.fixture
def command(tmp_path, capsys):
    TABLE.to_parquet(tmp_path / "in.parquet")

    def run(*options, name="in.parquet"):
        start = ["compare", str(tmp_path / name), "--target", "label", "--folds", "2"]
        return main([*start, "--carry", "answer", *map(str, options)]), *capsys.readouterr()

    return run


@pytest.fixture
def results(monkeypatch):
    found, compare = [], _file.compare

    def record(*args, **keywords):
        found.append(compare(*args, **keywords))
        return found[-1]

    monkeypatch.setattr(_file, "compare", record)
    return found


def test_prints_the_table_and_writes_the_page(command, results, tmp_path):
    page = tmp_path / "report.html"
    code, out, _ = command("--html", page)
    assert (code, out) == (0, f"{results[0]}\n")
    assert list(results[0].scores)[3:] == ["random-under", "random-over", "smote", "adasyn"]
    assert 0.55 < results[0].scores["nothing"]["roc_auc"].mean() < 0.9  # the answer is carried
    assert "&lt;bad&gt;" in page.read_text(encoding="utf-8")
    assert command("--html", page)[0] == 5
    assert command("--html", tmp_path / "in.parquet", "--overwrite")[0] == 5
    assert len(results) == 1


def test_a_closed_pipe_does_not_lose_the_page(command, tmp_path, monkeypatch):
    def closed(text):
        raise BrokenPipeError

    monkeypatch.setattr("fastimb.cli._compare.print", closed, raising=False)
    command("--method", "tomek", "--html", page := tmp_path / "report.html")
    assert "tomek" in page.read_text(encoding="utf-8")


def test_csv_as_a_spreadsheet_saves_it_gives_the_same_scores(command, results, tmp_path):
    TABLE.to_csv(tmp_path / "in.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig")
    assert command("--method", "random-over")[0] == 0
    assert command("--method", "random-over", "--decimal", ",", name="in.csv")[0] == 0
    np.testing.assert_allclose(*(each.held_out["random-over"] for each in results), atol=1e-3)


def test_groups_and_time_make_the_folds(command, results):
    command("--method", "tomek", "--group", "customer", "--categorical", "customer")
    command("--method", "tomek", "--time", "day")
    for train, test in results[0].folds:
        assert not set(TABLE.customer[train]) & set(TABLE.customer[test])
    for train, test in results[1].folds:
        assert TABLE.day[train].max() < TABLE.day[test].min()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # as Python does outside tests
def test_progress_is_shown_unless_quiet_and_the_seed_is_told(command):
    _, out, err = command("--method", "random-under", "--seed", 3)
    assert "compare: done in" in err
    assert "by shuffling, with seed 3" in " ".join(out.split())
    assert command("--method", "random-under", "--quiet")[2] == ""


def test_sample_and_positive_label(command, results):
    command("--method", "random-under", "--sample", 120, "--positive", "fine")
    assert sum(results[0].class_counts.values()) == 120
    assert results[0].pos_label == "fine"


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        (["--method", "smoat"], 2, "Try smote"),
        (["--group", "client"], 2, "no column 'client'"),
        (["--group", "label"], 2, "is the target"),
        (["--positive", "bad"], 2, "labels are '<bad>', 'fine'"),
        (["--categorical", "answer"], 2, "two roles"),
        (["--folds", 1], 2, "at least 2"),
        (["--time", "town"], 3, "numbers or times"),
        (["--group", "gaps"], 3, "null in 3 rows"),
        (["--time", "day", "--folds", 40], 3, "distinct times"),
        (["--carry", "amount", "town", "customer", "day", "gaps"], 3, "No column is left"),
    ],
)
def test_mistakes_get_a_message_and_a_code(command, options, code, message):
    got, out, err = command(*options)
    assert (got, out) == (code, "")
    assert message in err


def test_rivals_costs_weights_and_groups_of_columns(command, results):
    judging = "--method smote --rivals balanced-forest --costs 1 9 --scoring neg_log_loss"
    columns = "--sample-weight customer --together answer amount --within town"
    code, out, _ = command(*judging.split(), *columns.split())
    (result,) = results
    assert (code, result.metric, list(result.scores)[3:]) == (
        0,
        "neg_log_loss",
        ["smote", "balanced-forest"],
    )
    assert sorted(result.weights) == sorted(TABLE.customer)
    assert result.scores["smote"]["roc_auc"].max() < 0.9  # the answer is still carried
    assert "or cost is better" in " ".join(out.split())


def test_a_large_majority_brings_the_methods_that_drop_it(command, results, monkeypatch):
    monkeypatch.setattr("fastimb.evaluation._methods._LARGE_CLASS", 200)
    monkeypatch.setattr("fastimb.evaluation._methods._SKEW", 3)
    with threadpool_limits(1):
        assert command()[0] == 0
    assert list(results[0].scores)[7:] == ["negative", "negative-pilot", "self-paced"]
    assert results[0].scores["self-paced"]["roc_auc"].mean() > 0.55
