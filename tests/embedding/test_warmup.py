SCRIPT = """
    import sys, warnings
    import numpy as np, pandas as pd
    from numba.extending import is_jitted
    from scipy import sparse
    import fastimb
    from fastimb.cli import main
    from fastimb.neighbors import NearestNeighbors, _auto
    from tests.cases import CASES

    def compiled():
        modules = [m for name, m in sys.modules.items() if name.startswith("fastimb._kernels.")]
        kernels = {item for m in modules for item in vars(m).values() if is_jitted(item)}
        return {(kernel.__name__, types) for kernel in kernels for types in kernel.signatures}

    warnings.simplefilter("ignore")
    main(["warmup"])
    warm = compiled()
    _auto._LEAST_GAIN, _auto._MOST_PROBED_SHARE, _auto.exact_share = 0, 1, lambda *_: 2.0
    for dtype in (np.float32, np.float64):
        for case in CASES:
            X, y = case.smooth(dtype, rows=150)
            case.make().fit_resample(X, y)
            if case.name != "SMOTEN":
                case.make().fit_resample(sparse.csr_matrix(X), y)
        X = np.random.RandomState(0).normal(size=(5000, 3)).astype(dtype)
        for queries in (X.astype(np.float32), X.astype(np.float64), X.astype(int)):
            for algorithm in ("auto", "brute", "approximate"):
                NearestNeighbors(algorithm=algorithm).fit(X).kneighbors(queries)
        table = pd.DataFrame(X).assign(label=X[:, 0] > 1, site=list("abcde" * 1000))
        fastimb.resample(table, "label", fastimb.ADASYN(metric="cosine"), within=["site"])
    print(len(warm), sorted(name for name, _ in compiled() - warm))
"""


def test_nothing_compiles_after_warmup(run_python):
    count, new = run_python(SCRIPT).stdout.splitlines()[-1].split(maxsplit=1)
    assert int(count) > 20
    assert new == "[]"
