"""`nn.init` and `nn.utils`."""

import copy
import math

import numpy as np
import pytest
from scipy import stats

import rushlight as torch
from rushlight import nn
from rushlight.nn import init, utils
from rushlight.nn.utils import parametrizations, parametrize
from rushlight.testing import assert_close
from support import to_numpy


def uniform(bound):
    return stats.uniform(-bound, 2 * bound)


# The weight has a fan in of 200 and a fan out of 100.
@pytest.mark.parametrize(
    ("fill", "distribution"),
    [
        (lambda w: init.xavier_uniform_(w, 2), uniform(2 * math.sqrt(6 / 300))),
        (init.xavier_normal_, stats.norm(0, math.sqrt(2 / 300))),
        (lambda w: init.kaiming_uniform_(w, math.sqrt(5)), uniform(1 / math.sqrt(200))),
        (lambda w: init.kaiming_normal_(w, 0, "fan_out", "tanh"), stats.norm(0, 5 / 3 / 10)),
        (lambda w: init.trunc_normal_(w, 1, 2), stats.truncnorm(-1.5, 0.5, 1, 2)),
        (lambda w: init.trunc_normal_(w, std=0.02), stats.norm(0, 0.02)),
        (lambda w: init.trunc_normal_(w, a=8, b=9), stats.truncnorm(8, 9)),
        (lambda w: init.trunc_normal_(w, a=12, b=12.1), stats.truncnorm(12, 12.1)),
        (lambda w: init.trunc_normal_(w, a=-math.inf, b=-36), stats.truncnorm(-math.inf, -36)),
    ],
)
def test_distributions(fill, distribution, device):
    torch.manual_seed(0)
    weight = nn.Parameter(torch.empty(25, 50, 4, device=device))
    assert fill(weight) is weight
    assert stats.kstest(to_numpy(weight.detach()).ravel(), distribution.cdf).pvalue > 1e-3


@pytest.mark.parametrize("shape", [(3, 2, 4), (9, 2, 2)])
def test_orthogonal_values(shape):
    matrix = init.orthogonal_(torch.empty(shape), gain=2).flatten(1).numpy()
    np.testing.assert_allclose(np.linalg.svd(matrix, compute_uv=False), 2, rtol=1e-5)


def test_patterns():
    assert init.eye_(torch.ones(2, 3)).tolist() == [[1, 0, 0], [0, 1, 0]]
    assert init.dirac_(torch.ones(4, 1, 3), 2).nonzero().tolist() == [[0, 0, 1], [2, 0, 1]]
    assert (init.sparse_(torch.ones(10, 3), 0.25) == 0).sum(0).tolist() == [3, 3, 3]


class Doubled(nn.Module):
    calls = 0

    def forward(self, x):
        self.calls += 1
        return 2 * x

    def right_inverse(self, x):
        return x / 2


def test_a_parametrization_from_start_to_end():
    layer, function = nn.Linear(2, 2), Doubled()
    weight, before = layer.weight, layer.weight.detach().clone()
    parametrize.register_parametrization(layer, "weight", function)
    assert layer.parametrizations.weight.original is weight
    assert_close(layer.weight, before)
    layer.weight = torch.ones(2, 2)
    assert_close(weight, torch.full((2, 2), 0.5))
    function.calls = 0
    with parametrize.cached():
        assert layer.weight is layer.weight
    assert function.calls == 1
    with pytest.raises(ValueError, match="unsafe"):
        parametrize.register_parametrization(layer, "bias", nn.Unflatten(0, (1, 2)))

    twin = copy.deepcopy(layer)
    parametrize.remove_parametrizations(layer, "weight")
    assert (type(layer), layer.weight is weight) == (nn.Linear, True)
    assert_close(twin.weight, weight)
    other = parametrize.transfer_parametrizations_and_params(twin, nn.Linear(2, 2))
    assert_close(other.weight, weight)


@pytest.mark.parametrize("shape", [(3, 3), (2, 4), (4, 2)])
@pytest.mark.parametrize(
    ("kind", "has_base"),
    [("matrix_exp", True), ("cayley", True), ("householder", True), ("householder", False)],
)
def test_an_orthogonal_weight_can_be_set_and_stays_so(shape, kind, has_base):
    layer = nn.Linear(*shape[::-1])
    parametrizations.orthogonal(layer, orthogonal_map=kind, use_trivialization=has_base)
    for value in (init.orthogonal_(torch.empty(shape)), torch.eye(*shape)):
        layer.weight = value
        assert_close(layer.weight, value)
    layer.parametrizations.weight.original.data += 0.3 * torch.rand(shape)
    np.testing.assert_allclose(np.linalg.svd(layer.weight.detach())[1], 1, rtol=1e-5)


@pytest.mark.parametrize("normalise", [utils.spectral_norm, parametrizations.spectral_norm])
def test_spectral_norm_converges(normalise):
    torch.manual_seed(0)
    layer = normalise(nn.Linear(5, 3), n_power_iterations=50)
    (layer(torch.ones(5)) + layer(torch.ones(5))).sum().backward()
    assert np.linalg.norm(layer.weight.detach(), 2) == pytest.approx(1, rel=1e-4)


def test_weight_norm_changes_no_result():
    layer, x = nn.Linear(3, 2), torch.randn(3)
    expected = layer(x)
    newer = parametrizations.weight_norm(nn.Linear(3, 2))
    newer.load_state_dict(utils.weight_norm(layer).state_dict())
    assert_close([layer(x), newer(x), utils.remove_weight_norm(layer)(x)], [expected] * 3)
    assert sorted(layer.state_dict()) == ["bias", "weight"]


def test_vectors_of_parameters_and_calls_with_others():
    layer = utils.skip_init(nn.Linear, 2, 1)
    utils.vector_to_parameters(torch.tensor([1.0, 2, 3]), layer.parameters())
    assert utils.stateless.functional_call(layer, {"bias": torch.zeros(1)}, torch.ones(2)) == 3
    assert utils.parameters_to_vector(layer.parameters()).tolist() == [1, 2, 3]


def test_a_batch_norm_folds_into_a_convolution():
    model, x = nn.Sequential(nn.Conv2d(2, 3, 2), nn.BatchNorm2d(3)), torch.randn(4, 2, 3, 3)
    init.normal_(model[1].weight)
    model(x)
    utils.convert_conv2d_weight_memory_format(model, torch.channels_last)
    assert model[0].weight.is_contiguous(memory_format=torch.channels_last)
    assert_close(utils.fuse_conv_bn_eval(*model.eval())(x), model(x))
