import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

torch = pytest.importorskip("torch")

from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy  # noqa: E402

from fastimb.torch import FocalLoss, LADELoss, PostCompensation  # noqa: E402

PRIOR = np.array([0.6, 0.25, 0.1, 0.05])
TARGET_PRIOR = np.array([0.1, 0.2, 0.3, 0.4])
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]


def batch(shape=(12, 4), classes=4):
    rng = np.random.default_rng(0)
    logits = torch.tensor(3 * rng.standard_normal(shape), requires_grad=True)
    return logits, torch.tensor(rng.integers(classes, size=shape[:1] + shape[2:]))


def naive_focal(logits, target, gamma, alpha):
    if logits.ndim == 1:
        own = np.where(target == 1, expit(logits), 1 - expit(logits))
    else:
        own = np.take_along_axis(softmax(logits, 1), target[:, None], 1)[:, 0]
    return -np.asarray(alpha)[target] * (1 - own) ** gamma * np.log(own)


def naive_lade(f, y, p, alpha, lambda_):
    N, C = f.shape
    R = 0
    for c in range(C):
        A = f[y == c, c].mean() if (y == c).any() else 0
        B = np.log(np.exp(f[:, c] - np.log(p[c]) - np.log(C)).sum()) - np.log(N)
        R -= p[c] * (A - B - lambda_ * B**2)
    return -np.log(softmax(f + np.log(p), 1)[np.arange(N), y]).mean() + alpha * R


@pytest.mark.parametrize("gamma", [0, 0.5, 2])
@pytest.mark.parametrize(
    ("shape", "alpha", "weights"),
    [
        ((12,), None, [1, 1]),
        ((12,), 0.25, [0.75, 0.25]),
        ((12, 2), 0.25, [0.75, 0.25]),
        ((12, 4), None, [1] * 4),
        ((12, 4), [0.5, 1, 2, 4], [0.5, 1, 2, 4]),
        ((3, 4, 2, 2), [0.5, 1, 2, 4], [0.5, 1, 2, 4]),
    ],
)
def test_focal_loss_follows_its_formula(shape, alpha, weights, gamma):
    logits, target = batch(shape, len(weights))
    expected = naive_focal(logits.detach().numpy(), target.numpy(), gamma, weights)
    for reduction, value in {
        "none": expected,
        "sum": expected.sum(),
        "mean": expected.mean(),
    }.items():
        loss = FocalLoss(gamma, alpha, reduction)
        got = loss(logits, target).detach().numpy()
        assert (got.shape, got.dtype) == (value.shape, value.dtype)
        assert_allclose(got, value, rtol=1e-9)
    assert torch.autograd.gradcheck(lambda f: loss(f, target), logits)


def test_focal_loss_at_gamma_zero_is_cross_entropy():
    logits, target = batch()
    torch.testing.assert_close(
        FocalLoss(0)(500 * logits, target), cross_entropy(500 * logits, target)
    )
    torch.testing.assert_close(FocalLoss(0)(logits, target), cross_entropy(logits, target))
    logits, target = batch((12,), 2)
    expected = binary_cross_entropy_with_logits(logits, target.double())
    torch.testing.assert_close(FocalLoss(0)(logits, target), expected)


def test_binary_targets_may_be_floats_bools_or_a_column():
    logits, target = batch((12,), 2)
    loss = FocalLoss()
    for other in (target.float(), target.bool(), target.to(torch.uint8), target[:, None]):
        assert loss(logits[:, None], other) == loss(logits, target)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("gamma", [0, 0.1, 0.5, 2])
@pytest.mark.parametrize("size", [20, 200, 60_000])
def test_focal_loss_is_finite_at_extreme_logits(size, gamma, dtype):
    for rows, target, wrong_by in [
        ([size, -size, size, -size], [1, 0, 0, 1], size),
        ([[size, -size, 0]] * 4, [0, 0, 1, 1], 2 * size),
    ]:
        logits = torch.tensor(rows, dtype=dtype, requires_grad=True)
        losses = FocalLoss(gamma, reduction="none")(logits, torch.tensor(target))
        losses.sum().backward()
        assert_allclose(losses.detach(), [0, 0, wrong_by, wrong_by], rtol=0.01, atol=1e-8)
        slopes = logits.grad.double().abs().reshape(4, -1).amax(1)
        assert_allclose(slopes, [0, 0, 1, 1], atol=0.01)


def test_focal_loss_allows_classes_masked_with_minus_infinity():
    logits = torch.tensor([[1, -np.inf, -np.inf], [0, 0, -np.inf]], requires_grad=True)
    loss = FocalLoss(0.5, reduction="sum")(logits, torch.tensor([0, 1]))
    loss.backward()
    assert loss.item() == pytest.approx(0.5**0.5 * np.log(2))
    assert logits.grad.isfinite().all()


@pytest.mark.parametrize("classes_in_batch", [1, 3, 4])
@pytest.mark.parametrize("settings", [{}, {"alpha": 0.7, "lambda_": 0.02}])
def test_lade_follows_its_formula(settings, classes_in_batch):
    logits, target = batch(classes=classes_in_batch)
    loss = LADELoss(torch.tensor(PRIOR), **settings)
    settings = {"alpha": 0.1, "lambda_": 0.1} | settings
    expected = naive_lade(logits.detach().numpy(), target.numpy(), PRIOR, **settings)
    assert loss(logits, target).item() == pytest.approx(expected, rel=1e-12)
    assert LADELoss(PRIOR, **settings)(logits, target).item() == pytest.approx(expected, rel=1e-6)
    assert torch.autograd.gradcheck(lambda f: loss(f, target), logits)


@pytest.mark.parametrize("dtype", FLOATS)
def test_lade_is_finite_with_large_logits_and_a_tiny_prior(dtype):
    logits = torch.tensor([[60_000, -60_000], [0, 9]], dtype=dtype, requires_grad=True)
    loss = LADELoss([1 - 1e-9, 1e-9]).to(dtype)(logits, torch.tensor([1, 0]))
    loss.backward()
    assert loss.isfinite()
    assert logits.grad.isfinite().all()


def test_inference_applies_the_target_prior():
    f = batch()[0].detach()
    log_p, log_q = np.log(PRIOR), np.log(TARGET_PRIOR)
    for found, shift in [
        (LADELoss(PRIOR).adjust(f), np.log(0.25)),
        (LADELoss(PRIOR).adjust(f, TARGET_PRIOR), log_q),
        (LADELoss(PRIOR, target_prior=TARGET_PRIOR).adjust(f), log_q),
        (PostCompensation(PRIOR)(f), np.log(0.25) - log_p),
        (PostCompensation(PRIOR, TARGET_PRIOR)(f), log_q - log_p),
    ]:
        assert_allclose(found, f.numpy() + shift, atol=1e-6)


def test_a_class_with_no_target_share_is_never_predicted():
    assert PostCompensation([0.5, 0.5], [0, 1])(torch.tensor([[99.0, 0]])).argmax() == 1


def test_priors_and_weights_move_with_the_module():
    for module, names in [
        (LADELoss(PRIOR), ["log_prior", "log_target_prior"]),
        (PostCompensation(PRIOR), ["log_prior", "log_target_prior"]),
        (FocalLoss(alpha=0.25), ["alpha"]),
    ]:
        assert list(module.state_dict()) == names
        assert not list(module.parameters())
        assert all(getattr(module.to("meta"), name).is_meta for name in names)


@pytest.mark.parametrize("kind", [LADELoss, PostCompensation])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"prior": [90, 10]}, "prior sums to 100.*divide"),
        ({"prior": [0.5, 0, 0.5]}, "class 1.*no rows"),
        ({"prior": [1.5, -0.5]}, "-0.5 for class 1"),
        ({"prior": [np.nan, 1]}, "nan for class 0"),
        ({"prior": [[0.5, 0.5]]}, r"shape \(1, 2\)"),
        ({"prior": {0: 0.5, 1: 0.5}}, "list of numbers"),
        ({"prior": PRIOR, "target_prior": [0.5, 0.5]}, "2 classes, but prior has 4"),
        ({"prior": PRIOR, "target_prior": [1, 1, 1, 1]}, "target_prior sums to 4"),
    ],
)
def test_a_prior_must_be_a_distribution(kind, arguments, message):
    with pytest.raises(ValueError, match=message):
        kind(**arguments)


@pytest.mark.parametrize("loss", [FocalLoss(), LADELoss(PRIOR)], ids=["focal", "lade"])
@pytest.mark.parametrize(
    ("logits", "target", "message"),
    [
        (torch.zeros(3, 4), torch.zeros(2), r"target of shape \(3,\)"),
        (torch.zeros(3, 4), torch.zeros(3, 1), r"not \(3, 1\)"),
        (torch.zeros(4, 4), torch.eye(4), r"not \(4, 4\)"),
        (torch.zeros(1, 4), torch.tensor([4]), "holds 4.*classes 0 to 3"),
        (torch.zeros(1, 4), torch.tensor([-100]), "holds -100"),
        (torch.zeros(1, 4), torch.tensor([0.5]), "holds 0.5"),
        (torch.zeros(0, 4), torch.zeros(0), "no rows"),
        (torch.zeros(1, 4).long(), torch.zeros(1), "tensor of floats"),
        (torch.zeros(1, 4), [0], "target must be a tensor"),
    ],
)
def test_a_wrong_batch_is_explained(loss, logits, target, message):
    with pytest.raises((TypeError, ValueError), match=message):
        loss(logits, target)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: FocalLoss(-1), "gamma"),
        (lambda: FocalLoss(alpha=2), "alpha"),
        (lambda: FocalLoss(reduction="average"), "reduction"),
        (lambda: FocalLoss(alpha=0.25)(*batch()), "one weight for each class"),
        (lambda: LADELoss(PRIOR, lambda_=-1), "lambda_"),
        (lambda: LADELoss([0.5, 0.5])(*batch()), "prior has 2 classes"),
        (lambda: PostCompensation(PRIOR)(torch.zeros(4, 1)), "prior has 4 classes"),
    ],
)
def test_a_wrong_setting_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()
