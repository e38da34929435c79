from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import ceil, cos, radians, sin
from typing import Any

import numpy as np

from .._engine.parameters import FLAG, check_parameters, number
from .._extras import require
from ._containers import is_tensor, like, untensored

_MOST_CHANNELS = 4
_PILLOW_MODES = ("L", "RGB", "RGBA", "I", "I;16", "F")  # those that an array's type implies
_RULES = {
    "flip": FLAG,
    "crop": number(0, 0.9),
    "rotation": number(0, 180),
    "brightness": number(0, 1),
}


@dataclass(frozen=True, kw_only=True)
class ImageAugmenter:
    """Flip, crop, rotate and brighten an image at random, keeping its size and type.

    It takes an array, a tensor or a Pillow image, and needs the extra `images`.

    Parameters
    ----------
    flip : bool, default=True
        Mirror half of the images left to right. Turn it off for digits, letters and signs.
    crop : float, default=0.1
        The largest share of the width and height to cut away. The rest is scaled back up.
    rotation : float, default=10.0
        The largest turn either way, in degrees. Corners are filled from the nearest edge.
    brightness : float, default=0.2
        Values are multiplied by a factor within this of 1, up to 255 for uint8 and otherwise up
        to the image's own extremes. A fourth channel is taken for opacity, and is not scaled.

    Examples
    --------
    >>> import numpy as np
    >>> from fastimb.augment import ImageAugmenter
    >>> image = np.arange(48, dtype=np.uint8).reshape(4, 4, 3)
    >>> made = ImageAugmenter(flip=False)(image, rng=0)
    >>> made.shape, made.dtype
    ((4, 4, 3), dtype('uint8'))
    """

    flip: bool = True
    crop: float = 0.1
    rotation: float = 10.0
    brightness: float = 0.2

    def __post_init__(self) -> None:
        check_parameters(self, _RULES)
        require("PIL", "images", "ImageAugmenter")

    def __call__(self, image: Any, rng: np.random.Generator | int | None = None) -> Any:
        """A new image. `rng` is a generator or a seed."""
        return with_pixels(partial(self._augment, np.random.default_rng(rng)), image)

    def _augment(self, rng: np.random.Generator, pixels: np.ndarray) -> np.ndarray:
        if pixels.dtype.kind not in "fiu":
            raise TypeError(f"An image holds {pixels.dtype} values. Convert it to uint8 or floats.")
        if not np.isfinite(pixels).all():
            raise ValueError("An image holds NaN or infinity. Fill those pixels first.")
        if self.flip and rng.random() < 0.5:
            pixels = pixels[:, ::-1]
        kept = 1 - rng.uniform(0, self.crop)
        shift = rng.uniform(-0.5, 0.5, 2) * (1 - kept)
        angle = radians(rng.uniform(-self.rotation, self.rotation))
        made = _warped(pixels, kept, shift, angle)
        made[..., :3] *= 1 + rng.uniform(-self.brightness, self.brightness)
        # Only uint8 says what white is. Other types may run to 1, 16 or 4095, or be centred.
        highest = 255 if pixels.dtype == np.uint8 else max(pixels.max(), 0)
        made = np.clip(made, min(pixels.min(), 0), highest)
        return (made if pixels.dtype.kind == "f" else np.rint(made)).astype(pixels.dtype)


def _warped(pixels: np.ndarray, kept: float, shift: np.ndarray, angle: float) -> np.ndarray:
    """Resample a rotated window that has `kept` of each side, and is `shift` sides off centre."""
    from PIL import Image

    size = np.array(pixels.shape[1::-1])
    # Black corners would mark the rare classes, and a network would learn that mark.
    margin = ceil(size.max() * (abs(sin(angle)) + 1 - cos(angle)) / 2) + 1
    padded = np.pad(pixels.astype(np.float32), [[margin], [margin], [0]], mode="edge")
    turn = kept * np.array([[cos(angle), -sin(angle)], [sin(angle), cos(angle)]])
    origin = margin + size * (0.5 + shift) - turn @ (size / 2)
    affine = np.column_stack([turn, origin]).ravel().tolist()
    channels = [
        Image.fromarray(channel).transform(
            tuple(size.tolist()), Image.Transform.AFFINE, affine, Image.Resampling.BILINEAR
        )
        for channel in np.moveaxis(padded, -1, 0)
    ]
    return np.stack([np.asarray(channel) for channel in channels], axis=-1, dtype=np.float64)


def is_image(value: Any) -> bool:
    return isinstance(value, np.ndarray) or is_tensor(value) or hasattr(value, "getbands")


def with_pixels(change: Callable[[np.ndarray], np.ndarray], image: Any) -> Any:
    """Apply a function of (height, width, channels) arrays to an array, tensor or Pillow image."""
    if not is_image(image):
        raise TypeError(
            f"An image must be an array, a tensor or a Pillow image, not {type(image).__name__}."
        )
    if hasattr(image, "getbands"):
        from PIL import Image

        if image.mode not in _PILLOW_MODES:
            raise ValueError(f"The image has mode {image.mode!r}. Use image.convert('RGB').")
        return Image.fromarray(with_pixels(change, np.array(image)))
    array = untensored(image)
    axis = _channel_axis(array.shape, usual=0 if is_tensor(image) else -1)
    made = change(np.ascontiguousarray(np.moveaxis(np.atleast_3d(array), axis, -1)))
    if made.dtype != array.dtype:
        raise TypeError(
            f"The augmenter turned {array.dtype} pixels into {made.dtype}, so new images "
            "would differ in scale from the originals. Convert all images in a separate step."
        )
    return like(made.squeeze(-1) if array.ndim == 2 else np.moveaxis(made, -1, axis), image)


def _channel_axis(shape: tuple[int, ...], usual: int) -> int:
    if len(shape) == 2 and all(shape):
        return -1
    if len(shape) == 3 and all(shape):
        for axis in (usual, -1 - usual):
            if shape[axis] <= _MOST_CHANNELS:
                return axis
    raise ValueError(
        f"An image has shape {shape}, but must be (height, width), with up to {_MOST_CHANNELS} "
        "channels before or after. Reshape the rows, or pass a function of your own as augmenter."
    )
