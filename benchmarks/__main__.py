"""Run every sampler beside imbalanced-learn's, compare the outputs, and report time and memory."""

import json
import statistics
import sys
import tempfile
from pathlib import Path

import pytest

from benchmarks import measure, publish
from benchmarks.workloads import SHAPES, WORKLOADS
from fastimb._kernels.lanes import HAS_VNNI

QUICK_SCALE = 0.1
SUITES = {"shapes": SHAPES, "samplers": WORKLOADS}


def main():
    measure.restart_with_plain_blas()
    parser = publish.parser(__doc__)
    parser.add_argument(
        "names", nargs="*", help="workloads, or shapes or samplers; by default, all"
    )
    parser.add_argument("--quick", action="store_true", help="a tenth of the rows")
    parser.add_argument("--data", help="a folder of real data sets, as Parquet")
    parser.add_argument("--seed", default="0", help="of the generated data")
    given = parser.parse_args()
    if given.write and (given.quick or given.names or not given.data):
        parser.error("--write needs the whole suite at full size, with --data")

    suite = Path(__file__).with_name("test_samplers.py")
    names = [workload for name in given.names for workload in SUITES.get(name, [name])]
    options = [f"{suite}::test_workload[{name}]" for name in names] or [str(suite)]
    options += [f"--scale={QUICK_SCALE if given.quick else 1}", f"--seed={given.seed}"]
    options += [f"--data={given.data}"] if given.data else []
    options += ["--dist=no", "--benchmark-only"]  # the tests' own --dist would turn timing off
    with tempfile.TemporaryDirectory() as folder:
        record = Path(folder) / "results.json"
        if status := pytest.main(
            [*options, "-q", "--benchmark-quiet", f"--benchmark-json={record}"]
        ):
            sys.exit(status)
        runs = json.loads(record.read_text())["benchmarks"]
    results = [run["extra_info"] for run in runs]
    if not HAS_VNNI:
        for result in results:
            result["target"] = max(result["target"] / 2, 1)
    for name, suite in SUITES.items():
        if chosen := [result for result in results if result["name"] in map(str, suite)]:
            mean = statistics.geometric_mean(result["ratio"] for result in chosen)
            text = f"{_table(chosen, not given.quick)}\n\nGeometric mean {publish.figure(mean)}."
            publish.publish(name, text, given.write)
    publish.publish("machine", measure.machine("imbalanced-learn"), given.write)
    if given.write:
        _chart(results)


def _table(results, has_targets):
    header = ["Workload", "Input", "Peer, s", "fastimb, s", "Ratio", "Target", "Same rows"]
    header += ["Output, MB", "Peer extra, MB", "fastimb extra, MB"]
    rows = [
        [
            result["name"],
            "{:,} x {}".format(*result["shape"]),
            *(publish.figure(result[key]) for key in ("peer_seconds", "seconds")),
            f"**{publish.figure(result['ratio'])}**",
            f"{result['target']:g}{', missed' * (result['ratio'] < result['target'])}"
            * has_targets,
            "all" if result["agreement"] == "identical" else result["agreement"],
            *(publish.megabytes(result[f"{of}_bytes"]) for of in ("output", "peer_extra", "extra")),
        ]
        for result in results
    ]
    return publish.table(header, rows)


def _chart(results):
    results = sorted(results, key=lambda result: result["ratio"])
    chart, ratios = publish.axes(8, 9), [result["ratio"] for result in results]
    bars = chart.barh([result["name"] for result in results], ratios, color="#2a6f97", log=True)
    chart.bar_label(bars, [f"{publish.figure(ratio)}x" for ratio in ratios], padding=3, fontsize=8)
    chart.axvline(1, color="black", linewidth=0.8)
    chart.set(xlabel="Times faster than imbalanced-learn", xlim=(0.5, 2 * ratios[-1]))
    chart.xaxis.set_major_formatter("{x:g}")
    chart.margins(y=0.01)
    publish.save(chart, "speed")


if __name__ == "__main__":
    main()
