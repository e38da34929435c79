"""The same bytes with every vector width that this processor can run."""

import platform

import numba
import numpy as np
import pytest
from llvmlite.binding import llvm_version_info

from fastimb._kernels.jit import helper
from fastimb._kernels.numba_private import ARM_WITH_SDOT, target_features

SCRIPT = """
    import hashlib, itertools
    import numpy as np
    from scipy import sparse
    import fastimb, fastimb.functional
    from fastimb._kernels.lanes import BYTE_DOT, LANES
    from fastimb.neighbors._tree import TreeIndex
    from tests.hostile import KINDS, hostile

    digest = hashlib.sha256()
    for kind, width in itertools.product(KINDS, [24, 80]):
        X = hostile(kind, 1500, width, np.float32)
        for algorithm in ("brute", "tree"):
            sampler = fastimb.ADASYN(random_state=0, algorithm=algorithm)
            digest.update(sampler.fit_resample(X, np.arange(1500) % 3 // 2)[0].tobytes())
    TreeIndex.mutual_bound = lambda index, *_: np.inf if index.space.words else 0
    for kind in KINDS:
        digest.update(fastimb.functional.kneighbors(hostile(kind, 1500, 24, np.float32), 5)[1])
    X = sparse.random(500, 300, density=0.05, format="csr", random_state=0)
    digest.update(fastimb.functional.kneighbors(X, 5)[1].tobytes())
    print(LANES, BYTE_DOT.feature, digest.hexdigest())
"""
AVX2 = "+sse4.2,+avx,+avx2,+fma"
AVX512 = AVX2 + ",+avx512f,+avx512vl,+avx512bw,+avx512dq"
ASSEMBLE = """
    from llvmlite import binding, ir
    from fastimb._kernels import lanes

    binding.initialize_all_targets(), binding.initialize_all_asmprinters()
    for feature, triple, cpu in {}:
        lanes.BYTE_DOT = dot = next(dot for dot in lanes._BYTE_DOTS if dot.feature == feature)
        lanes.HAS_SIGNED_DOT, lanes.WORD_BYTES = feature == "dotprod", dot.word().itemsize
        lanes.LANES = 64
        words, quads = (ir.VectorType(ir.IntType(8 * size), 64) for size in (lanes.WORD_BYTES, 4))
        function = ir.Function(ir.Module(), ir.FunctionType(words, [words, words, quads]), "f")
        builder = ir.IRBuilder(function.append_basic_block())
        builder.ret(lanes._byte_dot(builder, *function.args))
        machine = binding.Target.from_triple(triple).create_target_machine(cpu)
        code = machine.emit_assembly(binding.parse_assembly(str(function.module)))
        print(*(word for word in code.split() if word in ("sdot", "vpdpbusd", "vpmaddubsw")))
"""


@pytest.fixture(scope="module")
def native_digest(run_python):
    return run_python(SCRIPT).stdout.split()[-1]


@pytest.mark.skipif(platform.machine().lower() not in ("x86_64", "amd64"), reason="x86 targets")
@pytest.mark.parametrize(
    ("name", "features", "shape"),
    [("generic", "", "8 "), ("haswell", AVX2, "16 avx2"), ("skx", AVX512, "64 avx512bw")],
)
def test_other_targets(name, features, shape, native_digest, run_python):
    if not {feature[1:] for feature in features.split(",") if feature} <= target_features():
        pytest.skip(f"this processor cannot run code for {name}")
    printed = run_python(SCRIPT, NUMBA_CPU_NAME=name, NUMBA_CPU_FEATURES=features).stdout
    assert printed.strip() == f"{shape} {native_digest}"


def test_other_targets_with_signed_bytes(native_digest, run_python):
    script = "\n    import tests.search.emulated_dot" + SCRIPT
    assert run_python(script, EMULATED_DOT="dotprod").stdout.split()[1:] == [
        "dotprod",
        native_digest,
    ]


def test_each_byte_product_is_one_instruction_to_a_register(run_python):
    x86, arm = "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"
    names = ["apple-m1", "neoverse-n1", "grace", "ampere1", "cortex-x1", "cortex-a76"]
    assert all(name.startswith(start) for name, start in zip(names, ARM_WITH_SDOT, strict=True))
    if llvm_version_info < (16,):  # which does not know this one, and so never names it
        names.remove("grace")
    expected = {
        ("avx512vnni", x86, "cascadelake"): ["vpdpbusd"] * 4,
        ("avx512bw", x86, "skx"): ["vpmaddubsw"] * 2,
        ("avxvnni", x86, "alderlake"): ["vpdpbusd"] * 8,
        ("avx2", x86, "haswell"): ["vpmaddubsw"] * 4,
    } | {("dotprod", arm, name): ["sdot"] * 16 for name in names}
    printed = run_python(ASSEMBLE.format(list(expected))).stdout
    assert [line.split() for line in printed.splitlines()] == list(expected.values())


def test_only_an_index_loses_its_wraparound_in_a_helper():
    def arithmetic(cells, a, b):
        return (
            abs(a),
            a % b,
            a // b,
            min(a, a + b),
            max(a, a + b),
            a + b if a < 0 else a,
            cells[1:][a],
        )

    linked, cells = helper(arithmetic), np.arange(9)
    call = numba.njit(lambda cells, a, b: linked(cells, a, b))
    assert call(cells, 4, -3) == arithmetic(cells, 4, -3)
    if not numba.config.BOUNDSCHECK:  # which would refuse it
        assert call(cells, -1, 3) == (*arithmetic(cells, -1, 3)[:-1], cells[0])
