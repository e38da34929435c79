import random
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.preprocessing import FunctionTransformer

from fastimb import RandomOverSampler
from fastimb.augment import AugmentingOverSampler, TextAugmenter
from fastimb.exceptions import ResamplingWarning
from fastimb.pipeline import make_pipeline

Y = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [20, 7, 3]))
IMAGES = np.random.default_rng(1).integers(256, size=(30, 8, 6, 3), dtype=np.uint8)
IMAGES.flags.writeable = False
TEXTS = [f"리뷰 {row} is about kind{label}" for row, label in enumerate(Y)]


def resample(X=IMAGES, augmenter=None, y=Y, **settings):
    return AugmentingOverSampler(augmenter, **{"random_state": 0} | settings).fit_resample(X, y)


def stand_in(package, call):
    """An object with a library's calling convention, whose class claims to come from it."""
    return type("Transform", (), {"__module__": f"{package}.transforms", "__call__": call})()


def mirrors(X, sampler):
    return np.concatenate([X, X[sampler.sample_indices_[len(X) :], :, ::-1]])


@pytest.mark.parametrize("strategy", ["auto", "minority", "all", {2: 11}, lambda y: {1: 9}])
def test_only_the_requested_classes_grow_and_their_rows_take_turns(strategy):
    sampler = AugmentingOverSampler(np.fliplr, sampling_strategy=strategy, random_state=0)
    X, y = sampler.fit_resample(IMAGES, Y)
    plain = RandomOverSampler(sampling_strategy=strategy)
    assert_array_equal(y, plain.fit_resample(Y[:, None], Y)[1])
    assert sampler.sampling_strategy_ == plain.sampling_strategy_
    assert_array_equal(X, mirrors(IMAGES, sampler), strict=True)
    assert_array_equal(Y[sampler.sample_indices_], y)
    uses = np.bincount(sampler.sample_indices_)
    assert all(np.ptp(uses[label == Y]) <= 1 for label in range(3))


def test_a_ratio_and_text_labels():
    y = resample(y=["rare" if label == 2 else "usual" for label in Y], sampling_strategy=1 / 3)[1]
    assert Counter(y) == {"usual": 27, "rare": 9}


def test_the_seed_decides_the_rows_in_one_piece_or_in_chunks():
    X, y = resample()
    assert len(np.unique(X, axis=0)) == 60
    assert not np.array_equal(resample(random_state=1)[0], X)
    chunks = clone(AugmentingOverSampler(random_state=0)).iter_resample(IMAGES, Y, chunk_size=7)
    for whole, parts in zip((X, y), zip(*chunks, strict=True), strict=True):
        assert_array_equal(np.concatenate(parts), whole)


@pytest.mark.parametrize(
    "container",
    [
        list,
        tuple,
        np.array,
        lambda texts: np.array(texts, object),
        lambda texts: pd.Series(texts, range(30, 0, -1), name="review"),
        lambda texts: pd.Series(texts, dtype="category"),
        lambda texts: pl.Series("review", texts),
        lambda texts: pl.Series(texts, dtype=pl.Enum(texts)),
        lambda texts: pa.chunked_array([texts]),
    ],
)
def test_text_comes_back_whole_in_its_kind_of_container(container):
    given, sampler = container(TEXTS), AugmentingOverSampler(lambda text: f"{text} 그리고 more")
    X, _ = sampler.fit_resample(given, Y)
    assert type(X) is type(given)
    assert getattr(X, "name", None) == getattr(given, "name", None)
    new = [f"{TEXTS[row]} 그리고 more" for row in sampler.sample_indices_[30:]]
    assert np.asarray(X).tolist() == TEXTS + new


def test_text_and_images_of_many_sizes_have_defaults():
    texts = resample(TEXTS)[0]
    assert texts[:30] == TEXTS
    assert not set(texts[30:]) & set(TEXTS)
    images = [image[: 5 + label] for image, label in zip(IMAGES, Y, strict=True)]
    X, y = resample(images)
    assert [len(image) for image in X] == (5 + y).tolist()


def test_an_augmenter_that_works_in_place_leaves_the_originals_alone():
    def erase(image):
        image[:2] = 0
        return image

    for given in (IMAGES.copy(), list(IMAGES.copy())):
        X = np.array(resample(given, erase)[0])
        assert_array_equal(given, IMAGES)
        assert_array_equal(X[:30], IMAGES)
        assert not X[30:, :2].any()


@pytest.mark.parametrize(
    "augmenter",
    [lambda _: random.random(), lambda _: np.random.rand(), lambda _, rng: rng.random()],
)
def test_any_source_of_randomness_is_seeded_and_put_back(augmenter):
    before = random.getstate(), np.random.get_state()
    made = resample(TEXTS, augmenter)[0]
    np.testing.assert_equal((random.getstate(), np.random.get_state()), before)
    random.random(), np.random.rand()
    assert resample(TEXTS, augmenter)[0] == made
    assert len(set(made)) == 60


def test_pytorchs_generator_is_seeded_and_put_back():
    torch = pytest.importorskip("torch")
    images, before = torch.tensor(IMAGES).float(), torch.get_rng_state()
    X, y = resample(images, torch.nn.Dropout(inplace=True), torch.tensor(Y))
    assert torch.equal(torch.get_rng_state(), before)
    torch.rand(1)
    assert torch.equal(resample(images, torch.nn.Dropout())[0], X)
    assert_array_equal(images, IMAGES)
    assert len(X.unique(dim=0)) == len(y) == 60
    assert y.dtype == torch.int64


def test_a_torchvision_style_transform_gets_tensors_with_channels_first():
    torch = pytest.importorskip("torch")

    def flip(self, image):
        assert isinstance(image, torch.Tensor)
        assert image.shape in [(3, 8, 6), (1, 8, 6)]
        return image.flip(-1)

    sampler = AugmentingOverSampler(stand_in("torchvision", flip))
    for given in (IMAGES, IMAGES[..., 0], torch.tensor(IMAGES[..., 0])):
        assert_array_equal(sampler.fit_resample(given, Y)[0], mirrors(np.asarray(given), sampler))
    X = sampler.fit_resample(torch.tensor(IMAGES).permute(0, 3, 1, 2), Y)[0]
    assert_array_equal(X.permute(0, 2, 3, 1), mirrors(IMAGES, sampler))


def test_an_albumentations_style_transform_is_called_by_keyword():
    transform = stand_in("albumentations", lambda self, *, image: {"image": image[:, ::-1]})
    sampler = AugmentingOverSampler(transform)
    for given in (IMAGES, IMAGES[..., 0]):
        assert_array_equal(sampler.fit_resample(given, Y)[0], mirrors(given, sampler))


def test_albumentations_itself_is_seeded(monkeypatch):
    monkeypatch.setenv("NO_ALBUMENTATIONS_UPDATE", "1")  # or importing it goes online
    A = pytest.importorskip("albumentations")
    sampler = AugmentingOverSampler(A.HorizontalFlip(p=1))
    for given in (IMAGES, IMAGES[..., 0]):
        assert_array_equal(sampler.fit_resample(given, Y)[0], mirrors(given, sampler))
    steps = [A.Rotate(p=1), A.OneOf([A.GaussNoise(), A.RandomBrightnessContrast()], p=1)]
    X = resample(augmenter=A.Compose(steps))[0]
    assert_array_equal(resample(augmenter=A.Compose(steps))[0], X)
    assert len(np.unique(X, axis=0)) == 60


def test_series_come_back_aligned_in_one_piece_or_in_chunks():
    index = range(100, 130)
    texts = pd.Series(TEXTS, index)
    kinds = pd.Series(pd.Categorical.from_codes(Y, ["z", "a", "m", "unused"]), index, name="kind")
    X, y = resample(texts, str.upper, kinds)
    assert (y.name, y.dtype) == ("kind", kinds.dtype)
    assert X.index.tolist() == y.index.tolist() == list(range(60))
    assert X.str[-1].astype(int).tolist() == y.cat.codes.tolist()
    sampler = AugmentingOverSampler(str.upper, random_state=0)
    chunks = sampler.iter_resample(texts, kinds, chunk_size=7)
    for whole, parts in zip((X, y), zip(*chunks, strict=True), strict=True):
        pd.testing.assert_series_equal(pd.concat(parts), whole)


def test_a_text_pipeline_augments_only_while_it_fits():
    sampler = AugmentingOverSampler(random_state=0)
    pipeline = make_pipeline(sampler, CountVectorizer(), MultinomialNB())
    augmenters = [None, TextAugmenter({"about": ["on"]})]
    search = GridSearchCV(
        pipeline, {"augmentingoversampler__augmenter": augmenters}, cv=3, error_score="raise"
    ).fit(TEXTS, Y)
    assert search.best_estimator_[-1].class_count_.tolist() == [20, 20, 20]
    assert_array_equal(search.predict(TEXTS), Y)


def test_weights_follow_their_images_through_a_pipeline():
    flatten = FunctionTransformer(lambda images: images.reshape(len(images), -1))
    pipeline = make_pipeline(AugmentingOverSampler(random_state=0), flatten, DummyClassifier())
    pipeline.fit(IMAGES, Y, dummyclassifier__sample_weight=np.array([1, 2, 5])[Y])
    assert pipeline[-1].class_prior_.tolist() == [1 / 8, 2 / 8, 5 / 8]
    assert len(pipeline.predict(IMAGES)) == 30


def test_an_augmenter_that_changes_nothing_is_pointed_out():
    with pytest.warns(ResamplingWarning, match="changed none of 30 rows"):
        resample(augmenter=lambda image: image)


def test_a_missing_text_is_named_by_its_row():
    row = int(np.argmax(Y == 2))
    with pytest.raises(TypeError, match=f"(?s)neither text nor an image.*row {row} of X"):
        resample([*TEXTS[:row], None, *TEXTS[row + 1 :]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": IMAGES[1:]}, "29 rows, but y has 30"),
        ({"X": [], "y": []}, "no rows"),
        ({"X": pd.DataFrame({"text": TEXTS})}, "one column"),
        ({"X": IMAGES.reshape(30, -1)}, r"shape \(144,\)"),
        ({"sampling_strategy": {9: 20}}, "9"),
        ({"sampling_strategy": {2: 10**13}}, "GB"),
        ({"augmenter": "flip"}, "augmenter must be"),
        ({"augmenter": lambda image: None}, "returned None"),
        ({"augmenter": lambda image: image[:1]}, r"into one of shape \(1, 6, 3\)"),
        ({"augmenter": lambda image: image / 255}, "float64 values"),
        ({"augmenter": lambda image: image.astype(int) + 200}, "int64 values"),
    ],
)
def test_bad_input_is_explained(arguments, message):
    with pytest.raises((TypeError, ValueError, MemoryError), match=message):
        resample(**arguments)
