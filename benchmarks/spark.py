"""Parquet to Parquet on one machine, on two Dask workers and on two Spark executors.

The table is that of `benchmarks.files`. Each engine first does a small job, so that its processes
have started and loaded their kernels. Every output is compared with the one made in memory. The
method "copy" passes the table through Python unchanged, which is the least that a job can cost.
"""

import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import fastimb
from benchmarks import measure, publish
from benchmarks.files import write_table
from fastimb._jobs.methods import make_sampler
from tests.spark.spark_cases import session


@contextmanager
def one_machine(folder):
    def run(source, made, sampler):
        if sampler is None:
            return pq.write_table(pq.read_table(source), made / "0.parquet", use_dictionary=False)
        return fastimb.resample_file(source, made / "0.parquet", "label", sampler, memory="1GB")

    yield run, lambda: (0, 0, 0)


@contextmanager
def dask(folder):
    import dask.dataframe as dd
    from distributed import Client

    def run(source, made, sampler):
        rows = dd.read_parquet(source, split_row_groups=True)
        if sampler is not None:
            rows = fastimb.dask.resample(rows, "label", sampler)
        rows.to_parquet(made, write_index=False, name_function="{:05}.parquet".format)

    def sent():
        totals = client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
        return 0, 0, sum(totals.values())

    local = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": folder}
    with Client(n_workers=2, threads_per_worker=1, **local) as client:
        yield run, sent


@contextmanager
def spark(folder):
    def run(source, made, sampler):
        rows = started.read.parquet(str(source))
        if sampler is None:
            return rows.mapInArrow(lambda batches: batches, rows.schema).write.parquet(
                str(made), "overwrite"
            )
        resampled = fastimb.spark.resample(rows, "label", sampler)
        resampled.write.parquet(str(made), "overwrite")
        return fastimb.spark.release(resampled)

    def shuffled():
        context = started.sparkContext._jsc.sc()
        context.listenerBus().waitUntilEmpty()
        store = context.statusStore()
        defaults = (getattr(store, f"stageList$default${n}")() for n in (2, 3, 4, 5))
        found = store.stageList(None, *defaults)
        stages = [found.apply(number) for number in range(found.size())]
        written = sum(stage.shuffleWriteBytes() for stage in stages)
        n_run = sum(stage.numCompleteTasks() > 0 for stage in stages)
        return n_run, written, sum(stage.shuffleRemoteBytesRead() for stage in stages)

    settings = {"executor.memory": "2g", "ui.retainedStages": 10**5}
    with session("local-cluster[2,1,2048]", folder, **settings) as started:
        yield run, shuffled


ENGINES = {"one-machine": one_machine, "dask": dask, "spark": spark}


def case(run, moved, source, sampler):
    with tempfile.TemporaryDirectory(dir=source.parent) as name:
        before = moved()
        seconds = measure.timed(partial(run, source, Path(name), sampler))[0]
        n_stages, *n_bytes = [after - start for after, start in zip(moved(), before, strict=True)]
        made = pa.concat_tables(map(pq.read_table, sorted(Path(name).glob("*.parquet"))))
    table = pq.read_table(source)
    assert made.equals(fastimb.resample(table, "label", sampler).data if sampler else table)
    return [
        publish.figure(seconds),
        str(n_stages or ""),
        *(publish.megabytes(n or None) for n in n_bytes),
    ]


def main():
    parser = publish.parser(__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--methods", nargs="+", default=["smote", "adasyn", "copy"])
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=list(ENGINES))
    given, rows = parser.parse_args(), []
    settings = {"sampling_strategy": 0.25, "random_state": 0}
    with tempfile.TemporaryDirectory() as folder:
        write_table(small := Path(folder, "small.parquet"), 100_000)
        write_table(source := Path(folder, "in.parquet"), given.rows)
        for name in given.engines:
            with ENGINES[name](folder) as engine:
                case(*engine, small, make_sampler("adasyn", settings))
                for method in given.methods:
                    sampler = None if method == "copy" else make_sampler(method, settings)
                    rows.append([method, name, *case(*engine, source, sampler)])
    header = ["Method", "Engine", "Time, s", "Stages", "Shuffled, MB", "Between workers, MB"]
    rows.sort(key=lambda row: given.methods.index(row[0]))
    publish.publish_times("engines", publish.table(header, rows), given.write)


if __name__ == "__main__":
    main()
