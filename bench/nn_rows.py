"""The operators of `nn`, at sizes that models use. None has a target but to be level."""

from bench import (
    attention_rows,
    convolution_rows,
    image_rows,
    loss_rows,
    norm_rows,
    optim_rows,
    recurrent_rows,
)
from bench.row import Row

ROWS: list[Row] = [
    *attention_rows.ROWS,
    *convolution_rows.ROWS,
    *image_rows.ROWS,
    *loss_rows.ROWS,
    *norm_rows.ROWS,
    *optim_rows.ROWS,
    *recurrent_rows.ROWS,
]
