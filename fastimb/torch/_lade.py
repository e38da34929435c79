"""Taking the training prior out of a network's logits, in the loss or after training.

Priors are held as logarithms, so that a tiny one survives `.half()`.
"""

from math import log
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from .._engine.parameters import number
from ..exceptions import ParameterError
from ._loss_inputs import as_buffer, class_indices, per_class, target_shape, widened

_SUM_TOLERANCE = 1e-3  # allows for shares that were rounded


class _WithPriors(nn.Module):
    log_prior: Tensor
    log_target_prior: Tensor

    def __init__(self, prior: Any, target_prior: Any = None) -> None:
        super().__init__()
        shares = _distribution("prior", prior)
        if not shares.all():
            raise ParameterError(
                f"prior is 0 for class {np.argmin(shares)}: that class has no rows to train on. "
                "Add rows of it, or drop it and number the classes again."
            )
        self.register_buffer("log_prior", as_buffer(np.log(shares), prior))
        if target_prior is None:
            target_prior = np.full_like(shares, 1 / len(shares))
        self.register_buffer("log_target_prior", self._log_target(target_prior))

    def _log_target(self, target_prior: Any) -> Tensor:
        shares = _distribution("target_prior", target_prior)
        if len(shares) != len(self.log_prior):
            raise ParameterError(
                f"target_prior has {len(shares)} classes, but prior has {len(self.log_prior)}."
            )
        return torch.from_numpy(shares).log().to(self.log_prior)

    def _checked(self, logits: Tensor) -> Tensor:
        logits = widened(logits)
        if logits.shape[1:] != self.log_prior.shape:
            n_classes = len(self.log_prior)
            raise ValueError(
                f"logits have shape {tuple(logits.shape)}, but the prior has {n_classes} classes, "
                f"so they must be (rows, {n_classes})."
            )
        return logits


class LADELoss(_WithPriors):
    """The label-distribution-disentangling loss.

    For logits f, the prior p, C classes and N rows, it is the mean cross-entropy of f + log p, plus
    alpha R, where R = -sum_c p_c (A_c - B_c - lambda B_c^2). A_c is the mean of f_c over the
    batch's rows of class c, or 0 if there are none, and B_c is the logsumexp over the batch of
    f_c - log p_c - log C, minus log N. The network learns logits that are free of the prior:
    predict from `adjust(logits)`. Half-precision logits give a float32 loss.

    Parameters
    ----------
    prior : array-like
        Each class's share of the training batches. All are above 0, and they sum to 1.
    alpha : float, default=0.1
        The weight of R. This default and the next are the authors' setting for CIFAR-100.
    lambda_ : float, default=0.1
        The weight of the penalty on B.
    target_prior : array-like, default=None
        The shares expected at inference; by default equal. It does not enter the loss.

    References
    ----------
    Hong, Han, Choi, Seo, Kim and Chang (2021). Disentangling label distribution for long-tailed
    visual recognition.

    Examples
    --------
    >>> import torch
    >>> from fastimb.torch import LADELoss
    >>> loss, logits = LADELoss([0.9, 0.1]), torch.tensor([[2.0, 0.0], [0.0, 1.0]])
    >>> loss(logits, torch.tensor([0, 1])).shape
    torch.Size([])
    >>> loss.adjust(logits).argmax(1)
    tensor([0, 1])
    """

    def __init__(
        self, prior: Any, alpha: float = 0.1, lambda_: float = 0.1, *, target_prior: Any = None
    ) -> None:
        super().__init__(prior, target_prior)
        number(0).check("LADELoss's alpha", alpha)
        number(0).check("LADELoss's lambda_", lambda_)
        self.alpha = float(alpha)
        self.lambda_ = float(lambda_)

    def forward(self, logits: Tensor, target: Tensor) -> Tensor:
        logits = self._checked(logits)
        n_rows, n_classes = logits.shape
        if target_shape(target) != (n_rows,):
            raise ValueError(
                f"logits of shape {tuple(logits.shape)} need a target of shape ({n_rows},) with "
                f"a class number for each row, not {tuple(target.shape)}."
            )
        classes = class_indices(target, n_classes)
        log_prior = self.log_prior.to(logits)
        is_own = classes[:, None] == torch.arange(n_classes, device=classes.device)
        own_means = (logits * is_own).sum(0) / is_own.sum(0).clamp(min=1)
        log_means = logits.logsumexp(0) - log_prior - log(n_classes) - log(n_rows)
        bounds = own_means - log_means - self.lambda_ * log_means**2
        regularizer = -(log_prior.exp() * bounds).sum()
        return cross_entropy(logits + log_prior, classes) + self.alpha * regularizer

    def adjust(self, logits: Tensor, target_prior: Any = None) -> Tensor:
        """The logits to predict from, f + log q, for this target prior or else the stored one."""
        logits = self._checked(logits)
        log_q = self.log_target_prior if target_prior is None else self._log_target(target_prior)
        return logits + log_q.to(logits)


class PostCompensation(_WithPriors):
    """Turn the logits f of a network trained with plain cross-entropy into f - log p + log q.

    Parameters
    ----------
    prior : array-like
        p: each class's share of the training batches. All are above 0, and they sum to 1.
    target_prior : array-like, default=None
        q: the shares expected at inference; by default equal.

    References
    ----------
    Hong, Han, Choi, Seo, Kim and Chang (2021). Disentangling label distribution for long-tailed
    visual recognition.

    Examples
    --------
    >>> import torch
    >>> from fastimb.torch import PostCompensation
    >>> PostCompensation([0.9, 0.1])(torch.zeros(1, 2)).softmax(1)
    tensor([[0.1000, 0.9000]])
    """

    def forward(self, logits: Tensor) -> Tensor:
        logits = self._checked(logits)
        return logits - self.log_prior.to(logits) + self.log_target_prior.to(logits)


def _distribution(name: str, given: Any) -> np.ndarray:
    shares = per_class(name, given)
    if abs(shares.sum() - 1) > _SUM_TOLERANCE:
        raise ParameterError(
            f"{name} sums to {shares.sum():g}, but a distribution sums to 1. If these are class "
            "counts, divide them by their sum."
        )
    return shares / shares.sum()
