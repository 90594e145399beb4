import re
import runpy

import numpy as np
from scipy.spatial.transform import Rotation

import rushlight as torch
from processes import python
from support import ROOT, to_device, to_numpy

EXAMPLE = ROOT / "examples/alignment.py"
align = runpy.run_path(str(EXAMPLE))["align"]


def unrelated_points(sets):
    """For half of such pairs the best orthogonal map is a reflection."""
    rng = np.random.default_rng(0)
    return *rng.normal(size=(2, sets, 6, 3)), rng.dirichlet(np.ones(6), sets)[..., None]


def test_the_rotations_are_those_of_scipy(device):
    sources, targets, weights = unrelated_points(20)
    rotations, shifts = map(to_numpy, align(*(to_device(x, device) for x in unrelated_points(20))))
    for i, weight in enumerate(weights[..., 0]):
        source, target = sources[i], targets[i]
        best, _ = Rotation.align_vectors(target - weight @ target, source - weight @ source, weight)
        np.testing.assert_allclose(rotations[i], best.as_matrix(), atol=1e-12)
        np.testing.assert_allclose(weight @ (best.apply(source) + shifts[i]), weight @ target)


def test_the_gradient_is_that_of_finite_differences(device):
    inputs = tuple(to_device(x, device).requires_grad_() for x in unrelated_points(2))
    assert torch.autograd.gradcheck(align, inputs)


def test_learning_the_weights_improves_the_rotations(device):
    printed = python(EXAMPLE, "--device", device).stdout
    errors = [float(number) for number in re.findall(r"(\S+) degrees", printed)]
    assert errors[-1] < errors[0] / 10
