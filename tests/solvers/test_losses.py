import numpy as np
import pytest
from numpy.testing import assert_allclose

from anyfit._backend import to_host
from anyfit._solvers.losses import LogisticLoss, SoftmaxLoss, SquaredLoss
from tests.optional import given, seeds


@pytest.mark.parametrize(
    ("loss", "n_outputs"), [(SquaredLoss(), 2), (LogisticLoss(), 1), (SoftmaxLoss(), 4)]
)
@given(seed=seeds)
def test_derivatives_match_finite_differences(backend, loss, n_outputs, seed):
    rng, device = np.random.default_rng(seed), backend.device.compute_device
    z = 3 * rng.normal(size=(n_outputs, 9))
    y = rng.normal(size=(9, 2)) if loss.quadratic else rng.integers(0, max(2, n_outputs), 9)

    def at(z):
        return [
            to_host(part) for part in loss.value_and_gradient(device, device.put(z), device.put(y))
        ]

    curvature = to_host(loss.curvature(device, device.put(z), device.put(y)))
    for k, step in enumerate(1e-5 * np.eye(n_outputs)[:, :, None]):
        above, below = at(z + step), at(z - step)
        assert_allclose(at(z)[1][k], (above[0] - below[0]) / 2e-5, atol=1e-7)
        assert_allclose(curvature[k], (above[1] - below[1])[k] / 2e-5, atol=1e-7)


@pytest.mark.parametrize("loss", [LogisticLoss(), SoftmaxLoss()])
@pytest.mark.parametrize("copies", [1, 2000])
def test_extreme_margins_keep_their_digits_in_float32(backend, loss, copies):
    device, margins = backend.device.compute_device, np.array([-500, 30] * copies, "f4")
    z = margins[None] if isinstance(loss, LogisticLoss) else np.stack([0 * margins, margins])
    with device.active():
        y = device.put(np.array([1, 1] * copies))
        value, slope = loss.value_and_gradient(device, device.put(z), y)
    assert_allclose(to_host(value), [500, np.exp(-30)] * copies, rtol=1e-5)
    assert_allclose(to_host(slope)[-1], [-1, -np.exp(-30)] * copies, rtol=1e-5)
