"""The figures that users see: the tables of the manual's speed page, and the README's range."""

import math
import statistics
import textwrap
from pathlib import Path

import numpy as np
import pandas as pd

import fastimb
from benchmarks import measure, publish

ROOT = Path(__file__).parents[1]
MOST_ROWS = 100_000  # of a real table, or imbalanced-learn's ENN would take hours
SAMPLERS = {
    "SMOTE": fastimb.SMOTE,
    "ADASYN": fastimb.ADASYN,
    "ENN": fastimb.EditedNearestNeighbours,
}
REAL_TABLES = {
    "mammography": "Mammography",
    "bank_marketing": "Bank marketing",
    "adult": "Census income",
    "skin": "Skin colours",
    "flights": "Cancelled flights",
    "donors": "School donations",
    "covertype_4v2": "Forest cover",
    "kddcup99_10pct": "Network attacks",
}
KINDS = {  # by workload
    "smote-small": "A small table of numbers",
    "smote-1m": "A large table of numbers",
    "adasyn-1m": "A large table of numbers",
    "smote-10m": "A very large table of numbers",
    "enn": "A medium table of numbers",
    "smote-one-hot": "One-hot categories",
    "smote-embeddings": "Embeddings",
    "smote-tfidf": "Text, as sparse TF-IDF",
    "adasyn-pixels": "Small images",
    "smote-classes": "A thousand classes",
    "smote-k50": "Numbers, with k = 50",
    "svm-smote": "Numbers, with a fitted SVM",
}
_NO_SAMPLE = 3600  # seconds


def real_table(folder, name, most_rows):
    """Evenly spaced rows, as floats with categories as codes, and two classes."""
    table = pd.read_parquet(Path(folder, f"{name}.parquet"))
    table = table[:: math.ceil(len(table) / most_rows)].drop(columns="flight_id", errors="ignore")
    y = table.pop("label").isin([1, "normal"])  # in the network's log, normal traffic is the rarer
    for column in table.select_dtypes(exclude="number"):
        table[column] = table[column].astype("category").cat.codes
    table = table.astype(float)
    return np.ascontiguousarray(table.fillna(table.median())), y.to_numpy(int)


def measure_real_tables(folder, scale):
    """A result for each table and sampler, unless imbalanced-learn refuses the pair."""
    for name in REAL_TABLES:
        X, y = real_table(folder, name, scale * MOST_ROWS)
        for sampler, kind in SAMPLERS.items():
            try:
                found = fastimb.benchmark(kind(), X, y, time_limit=_NO_SAMPLE)
            except ValueError as error:
                if not str(error).startswith("imbalanced-learn could not run"):
                    raise
                print(f"{name}, {sampler}: {error}", flush=True)
                continue
            assert not found["sampled"], (name, sampler)
            assert found["agreement"] != "unexplained", (name, sampler)
            print(f"{name}, {sampler}: {found['speedup']:.1f} times as fast", flush=True)
            yield {
                "name": name,
                "sampler": sampler,
                "shape": X.shape,
                "seconds": found["fastimb"]["seconds"],
                "peer_seconds": found["imblearn"]["seconds"],
                "ratio": found["speedup"],
                "agreement": found["agreement"],
            }


def write(real, generated):
    kinds = [next(each for each in generated if each["name"] == name) for name in KINDS]
    machine = (
        "Each time is the mean of the calls after the first, or that of imbalanced-learn's first "
        "call if it took over three seconds. Memory is the most that a call had "
        "allocated at once, as `tracemalloc` counts it. The machine and versions were: "
        + measure.machine("imbalanced-learn")
    )
    page = ROOT / "docs" / "speed.md"
    publish.publish("real", _real(real), True, page)
    publish.publish("kinds", kinds_table(kinds), True, page)
    publish.publish("machine", _wrapped(machine), True, page)
    publish.publish("headline", _headline(real, kinds), True, ROOT / "README.md")


def _real(results):
    cells = {
        (result["name"], result["sampler"]): (
            f"**{_times(result['ratio'])}** ({publish.figure(result['seconds'])} s)"
        )
        for result in results
    }
    shapes = {result["name"]: _shape(result) for result in results}
    rows = [
        [REAL_TABLES[name], shape, *(cells.get((name, each), "no figure") for each in SAMPLERS)]
        for name, shape in shapes.items()
    ]
    note = (
        "Each cell says how many times as fast fastimb was as imbalanced-learn, and then gives "
        f"fastimb's time. Tables of over {MOST_ROWS:,} rows were thinned to the size shown."
    )
    if len(cells) < len(rows) * len(SAMPLERS):
        note += " Where there is no figure, imbalanced-learn refused the table."
    return f"{_wrapped(note)}\n\n{publish.table(['Table', 'Rows x columns', *SAMPLERS], rows)}"


def kinds_table(results):
    header = ["Table", "Sampler", "Rows x columns", "Times as fast", "fastimb's time, s"]
    rows = [
        [
            KINDS[result["name"]],
            result["sampler"].replace("EditedNearestNeighbours", "ENN"),
            _shape(result),
            f"**{_times(result['ratio'])}**",
            publish.figure(result["seconds"]),
            *map(publish.megabytes, (result["extra_bytes"], result["peer_extra_bytes"])),
        ]
        for result in results
    ]
    return publish.table([*header, "Its extra memory, MB", "imbalanced-learn's, MB"], rows)


def _headline(real, kinds):
    real, kinds = ([result["ratio"] for result in results] for results in (real, kinds))
    return _wrapped(
        f"On real tables, SMOTE, ADASYN and ENN ran {_times(min(real))} to {_times(max(real))} "
        f"times as fast as in imbalanced-learn, with a median of {_times(statistics.median(real))}."
        f" On generated tables of other kinds, fastimb ran {_times(min(kinds))} to "
        f"{_times(max(kinds))} times as fast."
    )


def _times(ratio):
    return f"{ratio:,.0f}" if ratio >= 9.95 else f"{ratio:.1f}"


def _shape(result):
    return "{:,} x {:,}".format(*result["shape"])


def _wrapped(text):
    return textwrap.fill(text, 100, break_on_hyphens=False)
