"""The default augmenters for images and text."""

import unicodedata

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from fastimb.augment import ImageAugmenter, TextAugmenter

PIXELS = np.random.default_rng(0).integers(256, size=(12, 10, 3), dtype=np.uint8)


def only(**change):
    return ImageAugmenter(**{"flip": False, "crop": 0, "rotation": 0, "brightness": 0} | change)


def outcomes(text, operation, synonyms=None):
    augment = TextAugmenter(synonyms, operations=[operation])
    return {augment(text, seed) for seed in range(100)}


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int64", "float16", "float32", "float64"])
@pytest.mark.parametrize("image", [PIXELS, PIXELS[..., 0], PIXELS[..., :1], PIXELS.T])
def test_an_image_keeps_its_shape_and_type(image, dtype):
    image = image.astype(dtype)
    image.flags.writeable = False
    made = ImageAugmenter()(image, 0)
    assert (made.shape, made.dtype) == (image.shape, image.dtype)
    assert_array_equal(made, ImageAugmenter()(image, 0))
    assert not np.array_equal(made, ImageAugmenter()(image, 1))
    assert_array_equal(only()(image, 0), image)


def test_every_layout_gets_the_same_change():
    augment = ImageAugmenter()
    expected = augment(PIXELS, 0)
    assert_array_equal(augment(PIXELS.transpose(2, 0, 1), 0), expected.transpose(2, 0, 1))
    assert_array_equal(augment(PIXELS[..., 1], 0), expected[..., 1])
    picture = augment(Image.fromarray(PIXELS), 0)
    assert picture.mode == "RGB"
    assert_array_equal(picture, expected)


def test_flip_mirrors_left_to_right():
    made = {only(flip=True)(PIXELS, seed).tobytes() for seed in range(20)}
    assert made == {PIXELS.tobytes(), PIXELS[:, ::-1].tobytes()}


def test_crop_and_rotation_span_their_limits():
    ramp = np.tile(np.arange(41.0), (41, 1))

    def slopes(augment):
        made = np.array([augment(ramp, seed) for seed in range(60)])
        return (made[:, 20, 25] - made[:, 20, 15]) / 10, (made[:, 25, 20] - made[:, 15, 20]) / 10

    across, down = slopes(only(crop=0.3))
    assert_allclose([across.min(), across.max(), *down], [0.7, 1] + [0] * 60, atol=0.02)
    across, down = slopes(only(rotation=20))
    angles = np.degrees(np.arctan2(down, across))
    assert_allclose([angles.min(), angles.max()], [-20, 20], atol=2)


@pytest.mark.parametrize("shape", [(9, 9), (5, 60), (60, 5)])
def test_rotation_leaves_no_black_corners(shape):
    for seed in range(30):
        assert (only(rotation=180, crop=0.5)(np.full(shape, 200, np.uint8), seed) == 200).all()


def test_brightness_saturates_and_spares_opacity():
    image = np.tile(np.array([100, 250, 0, 77], np.uint8), (6, 6, 1))
    made = np.array([only(brightness=0.2)(image, seed)[0, 0] for seed in range(100)])
    assert_allclose(made.min(0), [80, 200, 0, 77], atol=3)
    assert_allclose(made.max(0), [120, 255, 0, 77], atol=1)


@pytest.mark.parametrize(
    ("text", "operation", "synonyms", "expected"),
    [
        ("Hi, you two!", "swap", None, {"you, Hi two!", "two, you Hi!", "Hi, two you!"}),
        ("don't pay 3.50.", "delete", None, {"pay 3.50.", "don't 3.50.", "don't pay."}),
        ("A Good goodie", "replace", {"good": ["fine", "ok"]}, {"A fine goodie", "A ok goodie"}),
        ("in New York", "replace", {"new york": ["NYC"]}, {"in NYC"}),
        ("bad film", "insert", {"bad": ["poor"]}, {"poor bad film", "bad poor film"}),
        ("배송이 너무 느려요", "delete", None, {"너무 느려요", "배송이 느려요", "배송이 너무"}),
        ("정말 좋다", "swap", None, {"좋다 정말"}),
        ("정말 좋다", "replace", {"정말": ["진짜"]}, {"진짜 좋다"}),
        ("정말 좋다", "insert", {"정말": ["진짜"]}, {"진짜 정말 좋다", "정말 진짜 좋다"}),
        (unicodedata.normalize("NFD", "정말!"), "replace", {"정말": ["진짜"]}, {"진짜!"}),
        ("हिन्दी किताब", "swap", None, {"किताब हिन्दी"}),
        ("كتاب جميل", "swap", None, {"جميل كتاب"}),
        ("我很高兴。", "replace", {"高兴": ["开心"]}, {"我很开心。"}),
        ("很高兴", "insert", {"高兴": ["开心"]}, {"开心很高兴", "很开心高兴"}),
        ("很高兴", "delete", {"高兴": ["开心"]}, {"很", "高兴"}),
    ],
)
def test_each_operation_gives_just_these_texts(text, operation, synonyms, expected):
    assert outcomes(text, operation, synonyms) == expected


@pytest.mark.parametrize("text", ["", "  ", "?!", "word", "🙂"])
def test_a_text_that_allows_no_change_comes_back(text):
    assert TextAugmenter({"other": ["else"]})(text, 0) == text


def test_rate_is_the_share_of_words_changed():
    words = [f"w{number}" for number in range(20)]
    for rate, left in [(0, 19), (0.25, 15), (1, 1)]:
        made = TextAugmenter(rate=rate, operations=["delete"])(" ".join(words), 0).split(" ")
        assert made == [word for word in words if word in made]
        assert len(made) == left


def test_the_order_of_synonyms_does_not_matter():
    one, other = (TextAugmenter({"a": list(order)}) for order in ("xyz", "zxy"))
    assert [one("a b", seed) for seed in range(20)] == [other("a b", seed) for seed in range(20)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ImageAugmenter(rotation=-1), "rotation"),
        (lambda: ImageAugmenter()(np.zeros(64)), r"shape \(64,\)"),
        (lambda: ImageAugmenter()(np.zeros((9, 9, 9))), "up to 4 channels"),
        (lambda: ImageAugmenter()(np.full((5, 5), np.nan)), "NaN"),
        (lambda: ImageAugmenter()(PIXELS > 0), "bool"),
        (lambda: ImageAugmenter()(Image.new("P", (5, 5))), "convert"),
        (lambda: ImageAugmenter()("cat.png"), "not str"),
        (lambda: TextAugmenter({"good": "fine"}), "list of words"),
        (lambda: TextAugmenter({"": ["fine"]}), "no word can match"),
        (lambda: TextAugmenter(operations=["replace"]), "needs synonyms"),
        (lambda: TextAugmenter(operations=["shuffle"]), "'swap' or"),
        (lambda: TextAugmenter()(None), "needs text"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
