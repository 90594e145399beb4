"""Aligns many pairs of point sets at once, by Kabsch's method, and learns through its gradient.

Some points of each pair are wrongly matched. Gradient descent on the points' weights finds them.
"""

import argparse

import rushlight as torch
from rushlight import Tensor


def align(source: Tensor, target: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """The rotations and shifts that bring each source closest to its target.

    Points are [sets, points, 3], and each set's weights, [sets, points, 1], sum to 1.
    """
    source_centre, target_centre = ((weights * x).sum(1, keepdim=True) for x in (source, target))
    covariance = (target - target_centre).mT @ (weights * (source - source_centre))
    u, _, vh = torch.linalg.svd(covariance)
    # Where u @ vh is a reflection, the best rotation turns the least certain axis around.
    handedness = torch.linalg.det((u @ vh).detach()).sign()[:, None, None]
    rotation = torch.cat([u[..., :2], handedness * u[..., 2:]], -1) @ vh
    return rotation, target_centre - source_centre @ rotation.mT


def simulate(sets: int, points: int, device: str) -> tuple[Tensor, Tensor, Tensor]:
    """Sources, their targets with noise and a fifth of wrong matches, and the true rotations."""
    torch.manual_seed(0)
    turn = torch.randn(sets, 3, 3, device=device)
    rotation = torch.linalg.matrix_exp(turn - turn.mT)
    source = torch.randn(sets, points, 3, device=device) * torch.tensor([3, 2, 1], device=device)
    target = source @ rotation.mT + torch.randn(sets, 1, 3, device=device)
    target += 0.01 * torch.randn_like(target)
    target[:, : points // 5] += 2 * torch.randn(sets, points // 5, 3, device=device)
    return source, target, rotation


def degrees_between(first: Tensor, second: Tensor) -> Tensor:
    return torch.rad2deg(2 * torch.asin(torch.linalg.matrix_norm(first - second) / 8**0.5))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    source, target, truth = simulate(1000, 30, parser.parse_args().device)

    scores = torch.zeros_like(source[..., :1], requires_grad=True)
    for step in range(41):
        rotation, shift = align(source, target, scores.softmax(1))
        # Distances, unlike their squares, are least when the good matches fit.
        distances = torch.linalg.vector_norm(source @ rotation.mT + shift - target, dim=-1)
        if step % 10 == 0:
            error = degrees_between(rotation.detach(), truth).median()
            print(f"step {step:2}: the median rotation is {error:.2f} degrees off")
        (slope,) = torch.autograd.grad(distances.sum(), scores)
        with torch.no_grad():
            scores -= 0.25 * slope.sign()


if __name__ == "__main__":
    main()
