"""Run every sampler beside imbalanced-learn's, compare the outputs, and report time and memory."""

import json
import statistics
import sys
import tempfile
from pathlib import Path

import pytest

from benchmarks import measure, publish, speed_page
from benchmarks.workloads import SHAPES, WORKLOADS

QUICK_SCALE = 0.1
SUITES = {"shapes": SHAPES, "samplers": WORKLOADS}
GROUPS = SUITES | {"page": ["real", *speed_page.KINDS]}


def main():
    measure.restart_with_plain_blas()
    parser = publish.parser(__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        help="workloads; real, shapes or samplers; or page, for those of the manual's speed page. "
        "By default, all",
    )
    parser.add_argument("--quick", action="store_true", help="a tenth of the rows")
    parser.add_argument("--data", help="a folder of real data sets, as Parquet")
    parser.add_argument("--seed", default="0", help="of the generated data")
    given = parser.parse_args()
    if given.write and (given.quick or given.names not in ([], ["page"]) or not given.data):
        parser.error("--write needs all workloads, or page, at full size and with --data")
    if not given.data and {"real", "page"} & set(given.names):
        parser.error("the real tables need --data")

    asked = given.names or ["real", "samplers", "shapes"]
    names = [str(each) for name in asked for each in GROUPS.get(name, [name])]
    scale, real = QUICK_SCALE if given.quick else 1, []
    if "real" in names and given.data:
        real = list(speed_page.measure_real_tables(given.data, scale))
        _publish("real-tables", real, _real_table(real), given.write)
    results = _run([name for name in names if name != "real"], scale, given)
    is_whole = given.write and not given.names
    for name, suite in SUITES.items():
        if chosen := [result for result in results if result["name"] in map(str, suite)]:
            _publish(name, chosen, _table(chosen, not given.quick), is_whole)
    if given.write:
        speed_page.write(real, results)
    if is_whole:
        _chart(results)


def _run(names, scale, given):
    if not names:
        return []
    suite = Path(__file__).with_name("test_samplers.py")
    options = [f"{suite}::test_workload[{name}]" for name in names]
    options += [f"--scale={scale}", f"--seed={given.seed}"]
    options += [f"--data={given.data}"] if given.data else []
    options += ["--dist=no", "--benchmark-only"]  # the tests' own --dist would turn timing off
    with tempfile.TemporaryDirectory() as folder:
        record = Path(folder) / "results.json"
        if status := pytest.main(
            [*options, "-q", "--benchmark-quiet", f"--benchmark-json={record}"]
        ):
            sys.exit(status)
        runs = json.loads(record.read_text())["benchmarks"]
    return [run["extra_info"] for run in runs]


def _publish(section, results, table, write):
    mean = publish.figure(statistics.geometric_mean(result["ratio"] for result in results))
    machine = measure.machine("imbalanced-learn")
    text = f"{table}\n\nThe geometric mean of the ratios is {mean}.\n\n*{machine}*"
    publish.publish(section, text, write)


_TIMES = ["Sampler", "Input", "Peer, s", "fastimb, s", "Ratio", "Rows"]


def _times(result):
    return [
        result["name"],
        result["sampler"],
        "{:,} x {:,}".format(*result["shape"]),
        *(publish.figure(result[key]) for key in ("peer_seconds", "seconds")),
        f"**{publish.figure(result['ratio'])}**",
        result["agreement"],
    ]


def _real_table(results):
    return publish.table(["Table", *_TIMES], map(_times, results))


def _table(results, has_targets):
    header = ["Workload", *_TIMES, "Target", "Output, MB", "Peer extra, MB", "fastimb extra, MB"]
    rows = [
        [
            *_times(result),
            f"{result['target']:g}{', missed' * (result['ratio'] < result['target'])}"
            * has_targets,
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
