"""A Spark session on this machine, and what the tests and the benchmark do to it."""

import os
import sys
from contextlib import contextmanager
from itertools import count
from pathlib import Path


def session(master, folder, **settings):
    """It listens on loopback only, and has no web interface."""
    from pyspark.sql import SparkSession

    paths = [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {
        "driver.host": "127.0.0.1",
        "driver.bindAddress": "127.0.0.1",
        "connect.grpc.binding.address": "127.0.0.1",
        "connect.grpc.binding.port": 0,
        "ui.enabled": "false",
        "ui.showConsoleProgress": "false",
        "log.level": "OFF",
        "local.dir": str(folder),
        "sql.warehouse.dir": str(Path(folder, "warehouse")),
        "sql.session.timeZone": "America/New_York",
        "sql.shuffle.partitions": 3,
    } | settings
    options = {f"spark.{name}": value for name, value in settings.items()}
    return SparkSession.builder.master(master).config(map=options).getOrCreate()


@contextmanager
def connected(classic, monkeypatch):
    """A session of Spark Connect, whose server runs in a classic session's JVM."""
    from pyspark.sql.connect.session import SparkSession

    context = classic.sparkContext
    service = getattr(context._jvm, "org.apache.spark.sql.connect.service.SparkConnectService$")
    server = getattr(service, "MODULE$")
    server.start(context._jsc.sc())
    monkeypatch.setenv("SPARK_CONNECT_MODE_ENABLED", "1")
    remote = SparkSession(f"sc://127.0.0.1:{server.localPort()}")
    try:
        yield remote
    finally:
        remote.stop()


def fail_once(monkeypatch, folder, every):
    """In one stage of so many, a task dies when it has sent a value. Each leaves a file."""
    from fastimb.spark import _runner

    whole, numbers = _runner._mapped, count(1)

    def mapped(records, stage, *more):
        marker = Path(folder, f"failed-{(number := next(numbers))}")

        def dying(*given):
            for message in stage(*given):
                yield message
                if not marker.exists():
                    marker.touch()
                    raise OSError("as a test")

        return whole(records, stage if number % every else dying, *more)

    monkeypatch.setattr(_runner, "_mapped", mapped)


def lose_caches(classic):
    """As if every executor had been replaced."""
    for rdd in list(classic.sparkContext._jsc.getPersistentRDDs().values()):
        rdd.unpersist(True)
