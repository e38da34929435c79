"""What Spark's JVM can do with an RDD, and PySpark has no public name for."""

from collections.abc import Sequence

from pyspark.sql import DataFrame

try:
    from pyspark import RDD
except ImportError:
    raise ImportError(
        "fastimb.spark needs RDDs, which the package pyspark-client lacks. Install pyspark instead."
    ) from None


def gathered(groups: Sequence[Sequence[tuple[RDD, Sequence[int]]]]) -> RDD:
    """A partition for each group, which reads just these partitions of these RDDs. No shuffle.

    Every RDD must hold batches of pickles, as those that PySpark makes do.
    """
    example = groups[0][0][0]
    context, jvm = example.context, example.context._jvm
    assert jvm is not None
    pruning, tag = jvm.org.apache.spark.rdd.PartitionPruningRDD, example._jrdd.classTag()

    def only(rdd: RDD, partitions: Sequence[int]) -> RDD:
        # A Scala set is also the function that tests for its members.
        pruned = pruning.create(rdd._jrdd.rdd(), jvm.PythonUtils.toSeq(list(partitions)).toSet())
        return RDD(jvm.JavaRDD(pruned, tag), context, example._jrdd_deserializer)

    return context.union([context.union([only(*at) for at in g]).coalesce(1) for g in groups])


def unpickled(df: DataFrame) -> RDD:
    """The items of a column of pickled lists. `df.rdd` would recode every byte as text."""
    context = df.sparkSession.sparkContext
    assert context._jvm is not None
    binary = getattr(df._jdf, "as")(context._jvm.org.apache.spark.sql.Encoders.BINARY())
    return RDD(binary.javaRDD(), context)


def materialize(rdd: RDD) -> None:
    """Compute a persisted RDD, without reading it back into Python as `count` would."""
    rdd._jrdd.count()
