from math import inf
from numbers import Real
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from .._engine.parameters import number, one_of
from ._loss_inputs import as_buffer, class_indices, per_class, target_shape, widened

_CERTAIN = 1000.0  # log-odds past which a probability is exactly 0 or 1, even in float64


class FocalLoss(nn.Module):
    """The loss -alpha_t (1 - p_t)^gamma log p_t, from logits.

    Logits of shape (N,) or (N, 1, ...) are binary, with a target of 0 or 1 for each. Logits of
    shape (N, C, ...) go through a softmax, with class numbers of shape (N, ...) as the target.
    The loss of half-precision logits is computed and returned in float32.

    Parameters
    ----------
    gamma : float, default=2.0
        How much less an easy row counts. At 0, the loss is cross-entropy.
    alpha : float or array-like, default=None
        A weight for each class. One number is class 1's of two, and class 0 gets 1 - alpha.
    reduction : {"mean", "sum", "none"}, default="mean"
        "mean" divides by the number of targets, not by the sum of their weights.

    References
    ----------
    Lin, Goyal, Girshick, He and Dollár (2017). Focal loss for dense object detection.

    Examples
    --------
    >>> import torch
    >>> from fastimb.torch import FocalLoss
    >>> FocalLoss(reduction="none")(torch.tensor([0.0, 3.0]), torch.tensor([1, 1]))
    tensor([1.7329e-01, 1.0928e-04])
    """

    alpha: Tensor | None

    def __init__(self, gamma: float = 2.0, alpha: Any = None, reduction: str = "mean") -> None:
        super().__init__()
        number(0).check("FocalLoss's gamma", gamma)
        one_of("mean", "sum", "none").check("FocalLoss's reduction", reduction)
        self.gamma = float(gamma)
        self.reduction = reduction
        if isinstance(alpha, Real):
            number(0, 1).check("FocalLoss's alpha", alpha)
            alpha = [1 - float(alpha), alpha]
        if alpha is not None:
            alpha = as_buffer(per_class("FocalLoss's alpha", alpha), alpha)
        self.register_buffer("alpha", alpha)

    def forward(self, logits: Tensor, target: Tensor) -> Tensor:
        logits = widened(logits)
        n_classes = _count_classes(tuple(logits.shape), target_shape(target))
        if self.alpha is not None and len(self.alpha) != n_classes:
            raise ValueError(
                f"alpha weighs {len(self.alpha)} classes, but the logits are for {n_classes}. "
                "Give a list with one weight for each class."
            )
        classes = class_indices(target, n_classes)
        # Both factors come from the log-odds. Forming 1 - p_t would round it to 0, where its
        # power has an infinite slope for gamma below 1.
        odds = _log_odds(logits, classes).clamp(max=_CERTAIN)
        losses = -logsigmoid(odds) * torch.exp(self.gamma * logsigmoid(-odds.clamp(min=-_CERTAIN)))
        if self.alpha is not None:
            losses = losses * self.alpha.to(losses)[classes]
        if self.reduction == "none":
            return losses
        return losses.sum() if self.reduction == "sum" else losses.mean()


def _count_classes(logits: tuple[int, ...], target: tuple[int, ...]) -> int:
    """The number of classes, if the shapes of the logits and the target suit each other."""
    is_binary = len(logits) < 2 or logits[1] == 1
    expected = logits[:1] + logits[2:]
    if target == expected or (is_binary and target == logits):
        return 2 if is_binary else logits[1]
    advice = " For one-hot rows, pass target.argmax(1); for independent labels, flatten both."
    raise ValueError(
        f"logits of shape {logits} need a target of shape {expected}, not {target}."
        + advice * (target == logits)
    )


def _log_odds(logits: Tensor, classes: Tensor) -> Tensor:
    """log p_t - log(1 - p_t), in the shape of the target."""
    if logits.numel() == classes.numel():
        return logits.reshape(classes.shape) * (2 * classes - 1)
    logs = logits.log_softmax(1)
    own = classes.unsqueeze(1)
    # If every other class is masked with -inf, logsumexp would have no gradient.
    others = logs.scatter(1, own, -inf).clamp(min=torch.finfo(logs.dtype).min)
    return logs.gather(1, own).squeeze(1) - others.logsumexp(1)
