"""Samplers written with `fastimb.plans` alone: the manual's, and some that get it wrong."""

import ast
import pickle
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

import fastimb
from fastimb import plans
from fastimb.exceptions import ParameterError, ResamplingWarning
from fastimb.files import inspect
from fastimb.over_sampling.base import BaseOverSampler
from tests import naive
from tests.batch.batch_cases import mixed_table
from tests.cases import Case, assert_same

PAGE = Path(__file__).parents[2] / "docs" / "writing-a-sampler.md"
SOURCE = re.search(r"# Returning a plan.*?```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)[
    1
]
manual = sys.modules["manual"] = ModuleType("manual")
exec(SOURCE, vars(manual))
GeometricSMOTE = manual.GeometricSMOTE

X, y = Case("SMOTE", None).smooth()


def naive_geometric_smote(X, y, k, truncation, deformation, seed):
    generator, made, labels = np.random.RandomState(seed), [*X], [*y]
    counts, width = np.bincount(y), X.shape[1]
    for label in np.flatnonzero(counts < counts.max()):
        own, others, count = X[y == label], X[y != label], counts.max() - counts[label]
        picks = generator.randint(len(own) * k, size=count)
        draws = picks, generator.standard_normal((count, width)), generator.random_sample(count)
        for pick, normal, uniform in zip(*draws, strict=True):
            centre = own[pick // k]
            friend = own[np.argsort(naive.squares(centre[None], own)[0])[1 + pick % k]]
            enemy = others[naive.squares(centre[None], others)[0].argmin()]
            surface = min(
                friend, enemy, key=lambda row, centre=centre: np.linalg.norm(row - centre)
            )
            radius = np.linalg.norm(surface - centre)
            e, v = (
                (surface - centre) / radius,
                normal / np.linalg.norm(normal) * uniform ** (1 / width),
            )
            a = v @ e
            if (truncation > 0 and a < truncation - 1) or (truncation < 0 and a > truncation + 1):
                v, a = v - 2 * a * e, -a
            made.append(centre + radius * (a * e + (1 - deformation) * (v - a * e)))
            labels.append(label)
    return np.array(made), np.array(labels)


def test_the_example_uses_only_public_names():
    for node in ast.walk(ast.parse(SOURCE)):
        for name in (getattr(node, "attr", ""), *(getattr(node, "module", None) or "").split(".")):
            assert not name.startswith("_")


@pytest.mark.parametrize(("truncation", "deformation"), [(1, 0), (0, 0.3), (-0.5, 1), (0.4, 0.5)])
def test_geometric_smote_is_the_papers(truncation, deformation):
    sampler = GeometricSMOTE(random_state=3, truncation=truncation, deformation=deformation)
    made, labels = sampler.fit_resample(X, y)
    expected = naive_geometric_smote(X, y, 5, truncation, deformation, 3)
    np.testing.assert_allclose(made, expected[0], atol=1e-12)
    np.testing.assert_array_equal(labels, expected[1])


def test_it_has_containers_chunks_and_pickles():
    sampler = GeometricSMOTE(random_state=0)
    expected = sampler.fit_resample(X, y)
    for table in (pd.DataFrame(X), pl.DataFrame(X), sparse.csr_matrix(X), X.tolist()):
        made = pickle.loads(pickle.dumps(sampler)).fit_resample(table, y)
        assert type(made[0]) is type(table)
        assert_same(made, expected)
    chunks = zip(*sampler.iter_resample(X, y, chunk_size=7), strict=True)
    assert_same([np.concatenate(chunk) for chunk in chunks], expected)


def test_it_has_small_classes_and_their_errors():
    tiny = np.where(np.arange(len(y)) == 0, -1, y)
    with pytest.raises(ValueError, match="Class -1 has 1 row, but k_neighbors=5 needs 6"):
        GeometricSMOTE().fit_resample(X, tiny)
    with pytest.warns(ResamplingWarning, match="repeated"):
        made, labels = GeometricSMOTE(on_small_class="shrink").fit_resample(X, tiny)
    assert (made[labels == -1] == X[0]).all()
    assert (np.diff(labels[len(X) :]) >= 0).all()
    assert len(set(np.unique(labels, return_counts=True)[1])) == 1


def test_a_mixed_table_a_file_and_a_dask_frame_get_the_same_rows(tmp_path):
    frame = mixed_table(1200).drop_columns(["tags", "price", "day"]).to_pandas()
    sampler, options = GeometricSMOTE(random_state=0), {"carry": ["id"], "lineage": True}
    expected = fastimb.resample(frame, "label", sampler, **options).data.reset_index(drop=True)
    assert expected["id"].tolist() == frame["id"][expected["base_row"]].tolist()

    source, made = tmp_path / "in.parquet", tmp_path / "out.parquet"
    frame.to_parquet(source, row_group_size=200)
    report = fastimb.resample_file(source, made, "label", sampler, **options)
    assert report["memory"]["streams"]
    stored = fastimb.resample(pq.read_table(source), "label", sampler, **options).data
    assert pq.read_table(made).to_pydict() == stored.to_pydict()

    # So little memory that each search spans several blocks.
    ddf = dd.from_pandas(frame, 3)
    lazy = fastimb.dask.resample(ddf, "label", sampler, task_memory=10**6, **options)
    expected = expected.astype(ddf.dtypes[["label", "town"]])  # Dask has its own type for text
    pd.testing.assert_frame_equal(lazy.compute(), expected, check_exact=True)


@pytest.mark.filterwarnings("ignore::fastimb.exceptions.ResamplingWarning")
@pytest.mark.parametrize("kind", [fastimb.SMOTE, fastimb.ADASYN, fastimb.EditedNearestNeighbours])
def test_the_main_methods_could_have_been_written_outside(kind, source, monkeypatch):
    text = Path(sys.modules[kind.__module__].__file__).read_text("utf-8")
    text = text.replace("from ..", "from fastimb.")
    text = text.replace("from .", f"from {kind.__module__.rpartition('.')[0]}.")
    text = re.sub(r"\b[kn]_neighbors\b", "k", text)
    for node in ast.walk(ast.parse(text)):
        names = [getattr(node, "attr", ""), *(getattr(node, "module", None) or "").split(".")]
        assert not any(name.startswith("_") for name in names)
    monkeypatch.setitem(sys.modules, "copied", copied := ModuleType("copied"))
    exec(text, vars(copied))
    seed = {"random_state": 0} if "random_state" in kind().get_params() else {}
    sampler = getattr(copied, kind.__name__)(k=4, **seed)
    name = "k_neighbors" if kind is fastimb.SMOTE else "n_neighbors"
    expected = np.column_stack(kind(**{name: 4}, **seed).fit_resample(X, y))

    np.testing.assert_array_equal(np.column_stack(sampler.fit_resample(X, y)), expected)
    report = fastimb.resample_file(source, source.with_stem("out"), "label", sampler, scale=None)
    assert report["memory"]["streams"]
    np.testing.assert_array_equal(pd.read_parquet(source.with_stem("out")), expected)
    lazy = fastimb.dask.resample(dd.read_parquet(source), "label", sampler, scale=None)
    np.testing.assert_array_equal(lazy.compute(), expected)


def test_the_samplers_need_no_batch_layer(run_python):
    run_python("""
        import sys

        import numpy as np

        sys.modules["fastimb._jobs"] = sys.modules["fastimb._formats"] = None
        import fastimb

        X, y = np.random.default_rng(0).random((60, 3)), np.arange(60) % 3 == 0
        assert len(fastimb.SMOTEENN().fit_resample(X, y)[1]) < 80
        assert len(fastimb.functional.smote(X, y)[1]) == 80
    """)


class Unchanged(fastimb.SMOTE):
    pass


class Replanned(fastimb.SMOTE):
    def make_plan(self, data, targets):
        return super().make_plan(data, targets)


class Restated(Replanned):
    streams = True


class Replanning:
    def make_plan(self, data, targets):
        return super().make_plan(data, targets)


class Mixed(Replanning, fastimb.SMOTE):
    pass


class Remade(fastimb.SMOTE):
    def _fit_resample(self, X, y):
        return super()._fit_resample(X, y)


class Hungry(fastimb.SMOTE):
    def held_bytes(self, work):
        return super().held_bytes(work) + 1000 * int(work.after.sum())


class Hungrier(Hungry):
    def held_bytes(self, work):
        return super().held_bytes(work) + 1000 * int(work.after.sum())


@pytest.fixture
def source(tmp_path):
    pd.DataFrame(X, columns=list("abcdef")).assign(label=y).to_parquet(tmp_path / "in.parquet")
    return tmp_path / "in.parquet"


@pytest.mark.parametrize(
    ("kind", "streams"),
    [(Unchanged, True), (Replanned, False), (Restated, True), (Mixed, False), (Remade, False)],
)
def test_a_subclass_streams_while_its_method_is_vouched_for(source, kind, streams):
    ours, theirs = (
        fastimb.resample_file(source, source.with_stem(name), "label", each(), seed=0)
        for name, each in [("ours", fastimb.SMOTE), ("theirs", kind)]
    )
    assert theirs["memory"]["streams"] is streams
    if kind is Remade:  # it is given scaled numbers, and scaling them back rounds
        made = (pd.read_parquet(report["output"]["path"]) for report in (ours, theirs))
        pd.testing.assert_frame_equal(*made, rtol=1e-12, atol=1e-12)
    else:
        assert theirs["output"]["digest"] == ours["output"]["digest"]


def test_a_job_sets_aside_what_a_sampler_states(source):
    less, more = (inspect(source, "label", kind())["memory"] for kind in (Hungry, Hungrier))
    assert more["needed"] - less["needed"] == 1000 * 3 * np.bincount(y).max()


def test_an_estimator_that_needs_the_table_stops_streaming(source):
    sampler = GeometricSMOTE(k_neighbors=NearestNeighbors())
    with pytest.raises(ParameterError, match="NearestNeighbors needs the whole table"):
        fastimb.dask.resample(dd.read_parquet(source), "label", sampler)


@dataclass
class Made(plans.Part):
    make: object
    code: int = 1

    def __len__(self):
        return 9000

    def recipe(self, at):
        positions = np.arange(len(self))[at]
        return self.make(np.flatnonzero(y == 1)[positions % 9], positions)


@plans.with_parameters
class Author(plans.SearchingSampler, BaseOverSampler):
    method: object = None

    def make_plan(self, data, targets):
        return self.method(data, self.make_search(data))


Recipe = plans.Recipe
WRONG_RECIPES = {
    "base runs from": lambda base, at: Recipe(np.where(at == 8999, len(X), base)),
    "partner runs from -1": lambda base, at: Recipe(base, at * 0 - 1, at * 0.0),
    "not bool values": lambda base, at: Recipe(base > 5),
    "array of 4096 ids": lambda base, at: Recipe(base[:64]),
    "each base row must be of that class": lambda base, at: Recipe(base + 1),
    "partner and step together": lambda base, at: Recipe(base, base),
    "only one of": lambda base, at: Recipe(base, noise=X[base], values=X[base]),
    r"noise must be .* \(4096, 6\)": lambda base, at: Recipe(base, noise=X[base, :1]),
    "values must .* finite": lambda base, at: Recipe(base, values=X[base] + np.inf),
    "step must be a float64 array": lambda base, at: Recipe(base, base, 0.5),
    r"donors names \[6\]": lambda base, at: Recipe(base, donors={6: base}),
    "two different recipes": lambda base, at: Recipe(base, base, np.random.random(len(at))),
}


@pytest.mark.parametrize("cause", WRONG_RECIPES)
def test_a_wrong_recipe_is_refused_before_a_row_is_made(cause):
    sampler = Author(method=lambda *_: plans.Plan([Made(WRONG_RECIPES[cause])]))
    with pytest.raises(ValueError, match=f"In Author's part Made: .*{cause}"):
        sampler.iter_resample(X, y)


class Strayed(plans.Kept):
    def recipe(self, at):
        return Recipe(self.ids[at] + len(X))


def drawn(data, n_picks, n_steps):
    generator = np.random.RandomState(0)
    return data.integers(generator, 1, n_picks), data.uniforms(generator, n_steps)


def stepped(picks, steps, last=1):
    return plans.Plan([plans.Interpolated(np.arange(1), np.array([[0, last]]), picks, steps, y[0])])


WRONG_METHODS = {
    "must return a Plan": lambda data, search: [plans.Everything(len(data))],
    "partner runs from 0 to 300": lambda data, search: stepped(*drawn(data, 1, 1), last=300),
    r"step must .* \(9,\)": lambda data, search: stepped(*drawn(data, 9, 5)),
    "step must .* finite": lambda data, search: stepped(np.arange(2), np.full(2, np.nan)),
    "Interpolated: index 1": lambda data, search: stepped(np.arange(3), np.zeros(3)),
    "Strayed: base runs from 300": lambda data, search: plans.Plan([Strayed(np.arange(2))]),
    "must be a vector": lambda data, search: plans.Plan([plans.Kept(np.array([[0, 1]]))]),
    "each base row must be": lambda data, search: plans.Plan([plans.Kept(np.arange(300), 1)]),
    "base runs from 0 to 300": lambda data, search: plans.Plan([plans.Everything(len(data) + 1)]),
    "must be a Part": lambda data, search: plans.Plan([np.arange(5)]),
    "flatnonzero": lambda data, search: search.among(data.classes.codes == 1),
    "ids runs from -1": lambda data, search: data.numbers([-1]),
    "queries runs from": lambda data, search: search.among([0, 1]).nearest([300], 1),
    "pool of 2 rows": lambda data, search: search.among([0, 1]).neighbors([0], 2),
}


@pytest.mark.parametrize("cause", WRONG_METHODS)
def test_a_wrong_question_or_plan_is_refused(cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        Author(method=WRONG_METHODS[cause]).fit_resample(X, y)


def test_any_plan_that_misses_a_size_is_warned_of():
    sampler = Author(method=lambda data, _: plans.Plan([plans.Everything(len(data))]))
    with pytest.warns(ResamplingWarning, match=r"Author left class \d with .* request was for"):
        sampler.fit_resample(X, y)


def test_neighbours_can_be_read_after_the_loop_is_left():
    data = plans.dataset(X, y)
    data.workers.count = 2
    search = fastimb.SMOTE().make_search(data, "k_neighbors")
    small, large = (
        next(search.class_neighbors(plans.Growth(data, {1: count}, search))) for count in (1, 10**6)
    )
    np.testing.assert_array_equal(large.neighbors, small.neighbors)


def test_a_rule_holds_behind_a_base_that_only_inherits_another():
    class Both(Author, fastimb.CondensedNearestNeighbour):
        __init__ = fastimb.CondensedNearestNeighbour.__init__

    assert Both(n_neighbors=None).fit(X, y).n_neighbors is None


def test_another_librarys_search_is_asked_for_each_classs_own_k():
    data = plans.dataset(np.rint(X), y)  # with ties, which it breaks anew for each k
    search = fastimb.SMOTE(k_neighbors=NearestNeighbors()).make_search(data, "k_neighbors")
    np.testing.assert_equal(
        search.count_others({0: 2, 1: 9}), search.count_others({0: 2}) | search.count_others({1: 9})
    )


def test_smotens_warning_of_sparse_rows_names_the_callers_line():
    with pytest.warns(UserWarning, match="counts zero") as warned:
        fastimb.SMOTEN().fit_resample(sparse.csr_matrix(np.rint(X)), y)
    assert warned[0].filename == __file__


def test_a_tag_does_not_let_nan_into_a_search():
    class Lenient(fastimb.EditedNearestNeighbours):
        def __sklearn_tags__(self):
            tags = super().__sklearn_tags__()
            tags.input_tags.allow_nan = True
            return tags

    with pytest.raises(ValueError, match="X holds NaN"):
        Lenient().fit_resample(np.where(X > 1, np.nan, X), y)
