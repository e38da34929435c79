"""Each workload in fastimb and in imbalanced-learn, with the outputs compared."""

import pytest
from scipy import sparse

import fastimb
from benchmarks.measure import rounds_for
from benchmarks.workloads import SHAPES, WORKLOADS

_NO_SAMPLE = 3600  # seconds, which no workload's peer reaches


def _bytes(array):
    return array.data.nbytes + array.indices.nbytes if sparse.issparse(array) else array.nbytes


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("workload", WORKLOADS + SHAPES, ids=str)
def test_workload(workload, benchmark, pytestconfig):
    folder, scale, seed = map(pytestconfig.getoption, ("data", "scale", "seed"))
    if workload.is_real and folder is None:
        pytest.skip("needs --data")
    X, y = workload.data(folder, scale, seed)
    sampler = workload.make(getattr(fastimb, workload.sampler))

    result = fastimb.benchmark(sampler, X, y, time_limit=_NO_SAMPLE)
    assert not result["sampled"]
    assert result["agreement"] != "unexplained"
    ours, theirs = result["fastimb"], result["imblearn"]

    # pytest-benchmark keeps the spread of fastimb's times, for comparing commits.
    rounds = max(rounds_for(ours["seconds"] / scale), 3)
    made = benchmark.pedantic(sampler.fit_resample, (X, y), rounds=rounds, warmup_rounds=1)
    output = sum(map(_bytes, made))
    benchmark.extra_info.update(
        name=workload.name,
        sampler=workload.sampler,
        shape=X.shape,
        target=workload.target,
        seconds=ours["seconds"],
        peer_seconds=theirs["seconds"],
        ratio=result["speedup"],
        agreement=result["agreement"],
        output_bytes=output,
        extra_bytes=max(ours["peak_megabytes"] * 1e6 - output, 0),
        peer_extra_bytes=max(theirs["peak_megabytes"] * 1e6 - output, 0),
    )
