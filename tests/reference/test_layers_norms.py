"""The layers of norms, activations and dropouts, against PyTorch's."""

import pytest
import torch

import rushlight
from layers import check_signature, compare_layer
from rushlight.nn.modules import activation, batchnorm, dropout, instancenorm, normalization

pytestmark = pytest.mark.filterwarnings("ignore")

IMAGES = (3, 4, 5, 6)
WITH_DEFAULTS = """CELU ELU GELU GLU SELU Hardshrink Hardsigmoid Hardswish Hardtanh LeakyReLU
    LogSigmoid LogSoftmax Mish PReLU ReLU ReLU6 SiLU Sigmoid Softmax Softmax2d Softmin Softplus
    Softshrink Softsign Tanh Tanhshrink"""
RANDOM = ["RReLU", *dropout.__all__]
# Each is a name, the constructor's arguments and the shape of an input.
LAYERS = [
    *((name, "", IMAGES) for name in WITH_DEFAULTS.split()),
    ("GELU", "'tanh'", IMAGES),
    ("PReLU", "4, 0.1", IMAGES),
    ("Threshold", "0.3, -2", IMAGES),
    ("LayerNorm", "[5, 6]", IMAGES),
    ("LayerNorm", "6, bias=False", IMAGES),
    ("LayerNorm", "6, elementwise_affine=False", IMAGES),
    ("RMSNorm", "6", IMAGES),
    ("GroupNorm", "2, 4, bias=False", IMAGES),
    ("LocalResponseNorm", "2, alpha=0.5", IMAGES),
    ("BatchNorm1d", "4, momentum=None", (7, 4)),
    ("BatchNorm2d", "4", IMAGES),
    ("BatchNorm3d", "4, affine=False, track_running_stats=False", (2, 4, 2, 3, 2)),
    ("SyncBatchNorm", "4", IMAGES),
    ("LazyBatchNorm2d", "", IMAGES),
    ("InstanceNorm1d", "4", (4, 9)),
    ("InstanceNorm2d", "4, affine=True, track_running_stats=True", IMAGES),
    ("LazyInstanceNorm3d", "", (2, 4, 2, 3, 2)),
]


def maker(name, arguments):
    return lambda nn: eval(f"nn.{name}({arguments})", {"nn": nn})


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize(("name", "arguments", "shape"), LAYERS, ids=str)
def test_a_layer_is_pytorchs(device, name, arguments, shape, training):
    x = torch.randn(shape, generator=torch.Generator().manual_seed(1), requires_grad=True)
    compare_layer(maker(name, arguments), x, device=device, training=training)


def test_the_older_response_norm_where_pytorchs_is_right(device):
    """Its window is wrong with more channels, and its gradient fails its own `gradcheck`."""
    compare_layer(maker("CrossMapLRN2d", "3, alpha=0.5"), torch.randn(3, 2, 5, 6), device=device)


@pytest.mark.parametrize("name", RANDOM)
def test_a_random_layer_is_pytorchs_in_evaluation(device, name):
    x = torch.randn(IMAGES[name == "Dropout1d" :], requires_grad=True)
    compare_layer(maker(name, ""), x, device=device, training=False)


@pytest.mark.parametrize("module", [activation, batchnorm, dropout, instancenorm, normalization])
def test_names_signatures_and_the_repr_of_in_place_layers(module):
    theirs = getattr(torch.nn.modules, module.__name__.rpartition(".")[2])
    assert set(theirs.__all__) <= set(vars(module))
    for name in module.__all__:
        check_signature(name)
        if name in WITH_DEFAULTS.split() + RANDOM and hasattr(getattr(theirs, name)(), "inplace"):
            assert repr(getattr(module, name)(inplace=True)) == repr(
                getattr(theirs, name)(inplace=True)
            )


def test_a_checkpoint_without_versions_may_lack_the_count_of_batches():
    state = dict(rushlight.nn.BatchNorm2d(3).state_dict())
    del state["num_batches_tracked"]
    layer = rushlight.nn.BatchNorm2d(3, device="meta")
    layer.load_state_dict(state, assign=True)
    assert layer.num_batches_tracked.item() == 0


def test_a_converted_batch_norm_keeps_its_tensors():
    model = rushlight.nn.Sequential(rushlight.nn.BatchNorm2d(3)).eval()
    weight = model[0].weight
    layer = rushlight.nn.SyncBatchNorm.convert_sync_batchnorm(model)[0]
    assert (type(layer).__name__, layer.training) == ("SyncBatchNorm", False)
    assert layer.weight is weight
