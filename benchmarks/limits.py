"""Growth with the rows, threads, the share of the machine's limits reached, and start-up."""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np

import fastimb
from benchmarks import measure, publish
from benchmarks.workloads import WORKLOADS, noise, synthetic
from fastimb._engine.threads import Workers
from fastimb.neighbors import NearestNeighbors

ROOT = Path(__file__).parents[1]
SERIAL_TARGETS = {"smote-1m": 0.15, "adasyn-1m": 0.05, "enn": 0.05}
START_UP = """
import numpy as np
from {package}.over_sampling import {sampler}
X = np.random.default_rng(0).standard_normal(({rows}, 32), np.float32)
{sampler}().fit_resample(X, np.arange({rows}) % 20 == 0)
"""


def _resample(name, X, y, n_jobs=None):
    return getattr(fastimb, name)(random_state=0, n_jobs=n_jobs).fit_resample(X, y)


def growth():
    rows = []
    for count in (100_000, 1_000_000, 10_000_000):
        X, y = synthetic(count, 16, 0.01)
        for name in ("SMOTE", "ADASYN"):
            _resample(name, X[:100_000], y[:100_000])
            _, made, peak = measure.with_peak(partial(_resample, name, X, y))
            output = sum(part.nbytes for part in made)
            del made
            calls = [partial(_resample, name, X, y, n_jobs) for n_jobs in (2, 1)]
            both, one = measure.best_in_turns(*calls, rounds=3)
            sizes = map(publish.megabytes, (output, peak and max(peak - output, 0)))
            rows.append([name, f"{count:,}", *map(publish.figure, (both, one, one / both)), *sizes])
    header = ["Sampler", "Rows", "Two threads, s", "One, s", "Gain", "Output, MB", "Extra, MB"]
    return publish.table(header, sorted(rows, key=lambda row: row[0]))


def _copy(source):
    out, threads = np.empty_like(source), Workers().count
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(np.copyto, np.array_split(out, threads), np.array_split(source, threads)))


def shares():
    square, rows = noise(4096, 4096, 0)[0], []
    sgemm = 2 * 4096**3 / measure.best_time(lambda: square @ square)[0] / 1e9
    for width in (10, 32, 256):
        X = noise(100_000, width, 0)[0]
        search = NearestNeighbors(algorithm="brute")
        seconds = measure.best_time(lambda X=X, s=search: s.fit(X).kneighbors(X[:20_000]))[0]
        rate = 2 * 20_000 * X.size / seconds / 1e9
        what = f"Brute search of noise, 20,000 in 100,000 x {width}"
        rows.append([what, f"{rate:,.0f} Gop/s", f"sgemm, {sgemm:,.0f}", f"{rate / sgemm:.0%}"])
    X, y = synthetic(10_000_000, 16, 0.01)
    for name in ("RandomOverSampler", "SMOTE"):
        call = partial(_resample, name, X, y)
        made = np.concatenate([part.ravel().view(np.uint8) for part in call()])
        times = measure.best_in_turns(call, partial(_copy, made))
        rate, copy = (made.nbytes / seconds / 1e9 for seconds in times)
        what = f"Whole {name}, 10,000,000 x 16"
        rows.append([what, f"{rate:.1f} GB/s", f"a copy, {copy:.1f}", f"{rate / copy:.0%}"])
    return publish.table(["Work", "Rate", "Limit", "Share"], rows)


def serial():
    """The share of a call outside the stages that have a task for more than one thread."""
    rows, threaded, stages = [], Workers._run_threaded, []

    def timed_stage(workers, task, total, step, progress):
        seconds = measure.timed(partial(threaded, workers, task, total, step, progress))[0]
        stages.append(seconds * (total > step))

    def serial_share(call):
        stages.clear()
        seconds = measure.timed(call)[0]
        return seconds, 1 - sum(stages) / seconds

    with mock.patch.object(Workers, "_run_threaded", timed_stage):
        for workload in (workload for workload in WORKLOADS if workload.name in SERIAL_TARGETS):
            sampler = workload.make(getattr(fastimb, workload.sampler), n_jobs=2)
            call = partial(sampler.fit_resample, *workload.data(None))
            seconds, share = min(serial_share(call) for _ in range(5))
            target = SERIAL_TARGETS[workload.name]
            verdict = f"{target:.0%}{', missed' * (share > target)}"
            rows.append([workload.name, publish.figure(seconds), f"{share:.1%}", verdict])
    return publish.table(["Workload", "Two threads, s", "On one thread alone", "Target"], rows)


def _start_up(installed, sampler, count):
    def seconds(package, home=installed):
        script = START_UP.format(package=package, sampler=sampler, rows=count)
        with tempfile.TemporaryDirectory() as cache:
            variables = os.environ | {"NUMBA_CACHE_DIR": cache}
            run = partial(subprocess.run, cwd=home, env=variables, check=True)
            return measure.timed(partial(run, [sys.executable, "-c", script]))[0]

    ours, peer = np.min([[seconds("fastimb"), seconds("imblearn")] for _ in range(3)], axis=0)
    figures = map(publish.figure, (peer, ours, ours / peer, seconds("fastimb", ROOT)))
    return [sampler, f"{count:,}", *figures]


def start_up():
    """Whole processes with an empty cache: from an installed wheel, and from the checkout."""
    header = ["Sampler", "Rows", "imbalanced-learn, s", "fastimb, s", "Ratio", "If it compiles, s"]
    calls = [("SMOTE", 1000), ("SMOTE", 200_000), ("ADASYN", 200_000)]
    with tempfile.TemporaryDirectory() as installed:
        install = ["-m", "pip", "install", "-q", "--no-deps", "--target", installed, ROOT]
        subprocess.run([sys.executable, *install], check=True)
        return publish.table(header, [_start_up(installed, *call) for call in calls])


def main():
    measure.restart_with_plain_blas()
    write = publish.parser(__doc__).parse_args().write
    for section in (growth, serial, start_up):
        publish.publish_times(section.__name__.replace("_", "-"), section(), write)
    print(shares())


if __name__ == "__main__":
    main()
