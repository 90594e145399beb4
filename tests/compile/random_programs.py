"""Makes programs of views, in-place writes, broadcasts, reductions and mixed dtypes."""

import random

import rushlight as torch

# A statement's `{x}`, `{y}` and `{z}` are any earlier values. Whatever jumps is applied to `k`,
# whose values are exact, so that rounding cannot change a branch.
MAPS = [
    *("{x} + {y}", "{x} - {y}", "{x} * {y}", "{x} / ({y} * {y} + 1)", "{x} * 0.5 + 1", "2 - {x}"),
    *("torch.add({x}, {y}, alpha=2)", "torch.addcmul({x}, {y}, {z})", "-{x}", "{x}.abs()"),
    *("{x}.sigmoid()", "{x}.tanh()", "{x}.sin()", "{x}.relu()", "({x} * {x} + 1).rsqrt()"),
    *("{x}.clamp(-1, 1.5)", "torch.maximum({x}, {y})", "torch.where(k > 0, {x}, {y})"),
    *("{x}.masked_fill(k == 1, 2)", "k % 3 - 1", "(k > 0) ^ (k < 2)", "k.to(torch.uint8)"),
    *("{x}.to({dtype})", "{x}.to({dtype})", "{x}.clone()", "{x}.contiguous()", "{x} * s"),
    *("torch.zeros_like({x})", "torch.full_like({x}, 2)", "torch.rand_like({x})"),
    "torch.arange({x}.size(-1), device=k.device) + {x}",
]
VIEWS = [
    *("{x}.transpose({dim}, -1)", "{x}.unsqueeze({dim})", "{x}.select({dim}, -1)", "{x}[1:]"),
    *("{x}[..., :-1]", "{x}[..., ::2]", "{x}.narrow({dim}, 0, 1)", "{x}.reshape(-1)"),
    *("{x}.view(-1)", "{x}.expand(2, *{x}.shape)", "{x}.expand_as({y})", "{x}.diagonal()"),
    *("{x}.detach()", "{x}.unbind({dim})[0]", "{x}.chunk(2, {dim})[-1]", "{x}.squeeze()"),
]
REDUCTIONS = [
    *("{x}.sum()", "{x}.sum({dim})", "{x}.sum({dim}, keepdim=True)", "{x}.mean({dim}, True)"),
    *(
        "{x}.amax({dim}, True)",
        "{x}.logsumexp({dim})",
        "{x}.var({dim}, correction=0, keepdim=True)",
    ),
    *("{x} - {x}.mean({dim}, True)", "({x} * {y}).sum({dim})", "(k > 0).any({dim})"),
    *("k.argmax({dim}, True)", "({x} * {x} + 1).norm(dim={dim})"),
]
OTHERS = [
    *("{x}.softmax({dim})", "{x}.cumsum({dim})", "{x} @ {y}.mT", "torch.cat([{x}, {y}], {dim})"),
    *("{x}.flip({dim})", "{x}[k.reshape(-1)[:2].abs() % len({x})]", "torch.stack([{x}, {y}])"),
]
WRITES = [
    *("{x}.add_({y})", "{x}.mul_(0.5)", "{x}.mul_({y}.tanh())", "{x}.copy_({y})", "{x}.fill_(1)"),
    *("{x}.sub_({y}, alpha=0.5)", "{x}.tanh_()", "{x}.masked_fill_(k > 1, 0)", "{x}[0].zero_()"),
    *("{x}[..., -1].copy_({y}[..., 0])", "torch.mul({y}.expand_as({x}), 0.5, out={x})"),
    *(
        "{x}[1:].add_({x}[:-1].clone())",
        "torch.sum({y}.expand_as({x}), 0, out={x}[0])",
    ),
]
KINDS = [MAPS] * 4 + [VIEWS, WRITES] * 2 + [REDUCTIONS] * 2 + [OTHERS]
SHAPES = [(3, 4), (4, 4), (5, 1), (2, 3, 5), (7,), (9, 33), (2, 1, 17), (3, 1100)]

#: How the argument `b` is made from `a`, or from a tensor like it.
SECOND_ARGUMENTS = [
    *(
        "other",
        "other",
        "other[..., :1]",
        "other[0]",
        "other.transpose(0, -1).contiguous().transpose(0, -1)",
    ),
    *("a", "a[...]", "a[0]", "a[..., -1:]", "state"),
]
GRADIENTS = ["none", "none", "outside", "inside"]


class World:
    """The function of a program, with a parameter `w` and a buffer `state` of its own."""

    def __init__(self, program, device):
        self._program, self._device = program, device
        self._values = torch.Generator().manual_seed(program.seed)
        self.weight = self._draw(program.shape[-1:]).requires_grad_(program.gradients != "none")
        self.state = self._draw(program.shape)
        scope = {"torch": torch, "w": self.weight, "state": self.state}
        exec(compile(str(program), f"<program {program.seed}>", "exec"), scope)
        self.function = scope["function"]

    def _draw(self, shape):
        return torch.randn(shape, generator=self._values).to(self._device)

    def call(self, function):
        """With new arguments. Returns the results, then all else that a caller can see."""
        program = self._program
        leaf = self._draw(program.shape).to(program.dtype).requires_grad_(program.has_leaf)
        a = leaf * 1 if program.copies_leaf else leaf
        b = eval(program.second, {"a": a, "other": self._draw(program.shape), "state": self.state})
        if program.gradients == "inside" and b is not a:
            b = b.detach()  # A trace cannot go back through a view that was taken outside it.
        k = (self._draw(program.shape) * 2).long()
        results = function(a, b, k, self._draw(()))
        if program.gradients == "outside":
            total_of(results).backward()
        grads = [None if x.grad is None else x.grad.clone() for x in (leaf, self.weight)]
        return [*results, a, b, self.state], grads


def total_of(results):
    return sum(x.float().asinh().sum() for x in results if x.requires_grad)


class Program:
    """It grows by the statements that eager mode accepts on the CPU."""

    def __init__(self, seed, dtypes):
        self.seed, self._random = seed, random.Random(seed)
        choose = self._random.choice
        self.shape, self.second = choose(SHAPES), choose(SECOND_ARGUMENTS)
        self.dtype, self.gradients = choose(dtypes), choose(GRADIENTS)
        self.has_leaf = self.gradients != "none" and choose([False, True])
        self.copies_leaf = self.gradients == "outside" and choose([False, True])
        self._dtypes, self._statements, self._results = dtypes, [], []
        self._names = ["w", "state", "b", "a"]
        length = self._random.randint(4, 14)
        while len(self._statements) < length:
            self._try(self._statement())
        # Some values are returned, some only feed a result, and the rest may be dead.
        for name in self._random.sample(self._names[2:], length // 2):
            self._results.append(choose(["{}", "{} * 2", "{}.sum(-1)"]).format(name))
            if not self._runs():
                self._results.pop()

    def _statement(self):
        def name():
            recent = self._names[-3:]
            return self._random.choice(recent if self._random.random() < 0.6 else self._names)

        choose = self._random.choice
        fields = {"dim": choose([0, -1, 1]), "dtype": choose(self._dtypes)}
        return choose(choose(KINDS)).format(x=name(), y=name(), z=name(), **fields)

    def _try(self, expression):
        name, results = f"v{len(self._statements)}", self._results
        self._statements.append(f"{name} = {expression}")
        self._results = [name, f"{name}.sum() * w"] if self.gradients != "none" else [name]
        if self._runs():
            self._names.append(name)
        else:
            self._statements.pop()
            self._results = results

    def _runs(self):
        world = World(self, "cpu")
        try:
            results = [x for _ in range(2) for x in world.call(world.function)[0]]
        except (RuntimeError, IndexError, TypeError, ValueError, AttributeError):
            return False
        is_tame = all(
            isinstance(x, torch.Tensor) and 0 < x.numel() < 50_000 and x.float().abs().max() < 1e4
            for x in results
        )
        return is_tame and not world.state.requires_grad

    def __str__(self):
        lines = [*self._statements, f"results = [{', '.join(self._results)}]"]
        if self.gradients == "inside":
            lines.append(
                "sum(x.float().asinh().sum() for x in results if x.requires_grad).backward()"
            )
        return "\n    ".join(["def function(a, b, k, s):", *lines, "return results"])

    def __repr__(self):
        setting = {name: x for name, x in vars(self).items() if not name.startswith("_")}
        return f"{setting}\n{self}"
