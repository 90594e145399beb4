"""Calls of each kernel family. `size(most)` gives a number from 1 to `most`, and `new` a tensor."""

import rushlight as torch
import rushlight.nn.functional as F


def maps(new, size):
    x = new(size(30), size(60), size(300))
    (x + x[0]).mT.contiguous()
    torch.cat([x, x[: size(len(x))]]).roll(size(100), 2)


def reductions(new, size):
    x = new(size(30), size(60), size(300))
    x.sum(size(3) - 1)
    x.argmax()


def scans_and_rows(new, size):
    x = new(size(100), size(5000))
    x.cumsum(size(2) - 1).softmax(size(2) - 1)


def norms_and_losses(new, size):
    x = new(size(100), size(5000))
    F.cross_entropy(F.layer_norm(x, x.shape[1:]), x.new_zeros(len(x), dtype=torch.int64))


def sorts(new, size):
    x = new(size(20), size(10_000))
    x.sort()
    x.topk(size(x.shape[1]))


def selections(new, size):
    x = new(size(3000), size(100))
    rows = x.new_zeros(size(3000), dtype=torch.int64)
    x.index_add(0, rows, x[rows]).nonzero()


def products(new, size):
    batch, inner = size(20), size(200)
    new(batch, size(200), inner) @ new(batch, inner, size(200))


def systems(new, size):
    batch, n = size(20), size(100)
    a = new(batch, n, n) / n + torch.diag(new(n) + 2)
    torch.linalg.solve_ex(a, new(batch, n, size(20)))
    torch.linalg.cholesky_ex(a)


def qr(new, size):
    torch.linalg.qr(new(size(10), size(40), size(40)))


def singular_values(new, size):
    torch.linalg.svdvals(new(size(10), size(40), size(40)))


def transforms(new, size):
    torch.fft.rfft(new(size(10), size(20_000)))


def convolutions(new, size):
    x, width = new(size(4), size(16), size(60), size(60)), size(5)
    F.conv2d(x, new(size(16), x.shape[1], width, width), padding=width // 2)


def resampling(new, size):
    x = new(1, size(8), size(200), size(200))
    F.interpolate(x, (size(200), size(200)), mode="bilinear")


def attention(new, size):
    heads, width = size(4), 8 * size(8)
    keys = new(1, heads, size(300), width)
    F.scaled_dot_product_attention(new(1, heads, size(300), width), keys, keys)


def compiled(new, size):
    function, x = torch.compile(lambda x: (x * x.sigmoid()).sum(1)), new(size(100), size(5000))
    function(x)
    function(x)


FAMILIES = [
    maps, reductions, scans_and_rows, norms_and_losses, sorts, selections, products, systems,
    qr, singular_values, transforms, convolutions, resampling, attention, compiled,
]  # fmt: skip


def run_rounds(family, device, random, count):
    def new(*sizes):
        return torch.ones(sizes, device=device)

    def size(most):
        # Small sizes, which kernels are specialised for, are as likely as large ones.
        return int((most + 1) ** random.random())

    for _ in range(count):
        family(new, size)
