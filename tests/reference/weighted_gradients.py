"""Derivatives that both libraries can be asked for in the same words."""

import torch

from mirror import leaves


def derivatives(library, result, arguments, weight_for, orders):
    """The gradients of a weighted sum of the results, then those of such a sum of these."""

    def live(value):
        found = (t for t in leaves(value) if isinstance(t, library.Tensor) and t.requires_grad)
        return list({id(tensor): tensor for tensor in found}.values())

    def stored(value):
        if not live(value) or value.layout == library.strided:
            return value
        return (value.coalesce() if value.is_sparse else value).values()

    inputs, outputs, found = live(arguments), leaves(result), []
    for order in range(1, orders + 1):
        weighted = [
            (output, weight_for(output, position))
            for position, output in enumerate(map(stored, outputs))
            if live(output)
        ]
        gradients = [None] * len(inputs)
        if weighted and inputs:
            outputs, weights = zip(*weighted, strict=True)
            gradients = library.autograd.grad(
                outputs, inputs, weights, create_graph=order < orders, allow_unused=True
            )
        outputs = [
            library.zeros_like(x) if g is None else g
            for x, g in zip(inputs, gradients, strict=True)
        ]
        found.append(outputs)
    return found


def seeded_weight(like, position):
    dtype = getattr(torch, str(like.dtype).removeprefix("torch."))
    generator = torch.Generator().manual_seed(position)
    return torch.randn(tuple(like.shape), dtype=dtype, generator=generator)
