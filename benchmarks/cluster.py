"""ADASYN from Parquet to a folder of parts on two Dask workers, and the bytes sent between them.

The table is that of `benchmarks.files`, less its redundant columns and its noise. The last run
loses a worker in the middle of the search. Each digest is compared with one machine's.
"""

import json
import os
import signal
import tempfile
import time
from pathlib import Path
from threading import Thread

from distributed import Client, LocalCluster

from benchmarks import publish
from benchmarks.files import write_table
from fastimb.cli import main as command
from fastimb.dask import _runner

TASK_MEMORY = "32MB"  # so that a small table has many partitions


def digest_of(source, *options):
    report = source.with_name("run.json")
    job = ["resample", source, f"{source.parent}/out/", "--target", "label"]
    job += ["--method", "adasyn", "--ratio", 0.25, "--seed", 0, "--overwrite", "--quiet"]
    assert command([*map(str, [*job, "--report", report, *options])]) == 0
    return json.loads(report.read_text())["output"]["digest"]


def sent(client):
    return sum(client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())


def kill_mid_search(cluster):
    def is_searching():
        tasks = list(cluster.scheduler.tasks.values())
        return any("gains" in str(task.key) and task.state == "memory" for task in tasks)

    while not is_searching():
        time.sleep(0.01)
    os.kill(next(iter(cluster.workers.values())).pid, signal.SIGKILL)


def main():
    parser = publish.parser(__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[n * 10**6 for n in (1, 2, 4, 8)])
    given, rows = parser.parse_args(), []
    _runner.TASK_MEMORY = TASK_MEMORY
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster) as client:
        for n_rows, kills in [*((n, False) for n in given.rows), (given.rows[0], True)]:
            with tempfile.TemporaryDirectory() as folder:
                write_table(source := Path(folder, "in.parquet"), n_rows, width=8)
                before, killer = sent(client), Thread(target=kill_mid_search, args=[cluster])
                if kills:
                    killer.daemon = True
                    killer.start()
                digest = digest_of(source, "--scheduler", cluster.scheduler_address)
                assert not killer.is_alive(), "no search in partitions was seen"
                moved = "" if kills else publish.megabytes(sent(client) - before)
                same = "yes" if digest == digest_of(source) else "no"
            size = publish.megabytes(40 * n_rows)
            rows.append([f"{n_rows:,}", "one" if kills else "none", size, moved, same])
    header = ["Rows", "Workers killed", "Table, MB", "Sent, MB", "Same digest"]
    publish.publish("cluster", publish.table(header, rows), given.write)


if __name__ == "__main__":
    main()
