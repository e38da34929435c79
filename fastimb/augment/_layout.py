"""Images in any layout as (height, width, channels) arrays, and back."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ._tensors import is_tensor, like, untensored

_MOST_CHANNELS = 4
_PILLOW_MODES = ("L", "RGB", "RGBA", "I", "I;16", "F")  # those that an array's type implies


def is_image(value: Any) -> bool:
    return isinstance(value, np.ndarray) or is_tensor(value) or hasattr(value, "getbands")


def with_pixels(change: Callable[[np.ndarray], np.ndarray], image: Any) -> Any:
    """Apply a function of (height, width, channels) arrays to an array, tensor or Pillow image."""
    if isinstance(image, np.ndarray) or is_tensor(image):
        array = untensored(image)
        axis = _channel_axis(array.shape, usual=0 if is_tensor(image) else -1)
        pixels = array[..., None] if axis is None else np.moveaxis(array, axis, -1)
        made = change(np.ascontiguousarray(pixels))
        if made.dtype != array.dtype:
            raise TypeError(
                f"The augmenter turned {array.dtype} pixels into {made.dtype}, so new images "
                "would differ in scale from the originals. Convert all images in a separate step."
            )
        return like(made.squeeze(-1) if axis is None else np.moveaxis(made, -1, axis), image)
    if not is_image(image):
        raise TypeError(
            f"An image must be an array, a tensor or a Pillow image, not {type(image).__name__}."
        )
    if image.mode not in _PILLOW_MODES:
        raise ValueError(f"The image has mode {image.mode!r}. Use image.convert('RGB').")
    from PIL import Image

    return Image.fromarray(with_pixels(change, np.array(image)))


def _channel_axis(shape: tuple[int, ...], usual: int) -> int | None:
    if len(shape) == 2 and all(shape):
        return None
    if len(shape) == 3 and all(shape):
        for axis in (usual, -1 - usual):
            if shape[axis] <= _MOST_CHANNELS:
                return axis
    raise ValueError(
        f"An image has shape {shape}, but must be (height, width), with up to {_MOST_CHANNELS} "
        "channels before or after. Reshape the rows, or pass a function of your own as augmenter."
    )
