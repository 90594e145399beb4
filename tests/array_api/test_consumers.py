"""SciPy, scikit-learn and einops compute on each device, and get what they get from NumPy."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from unittest import mock

import numpy as np
import pytest
import sklearn
from einops import array_api as einops
from scipy import cluster, fft, integrate, signal, spatial, special, stats
from sklearn import decomposition, linear_model, metrics, model_selection, preprocessing
from sklearn.naive_bayes import GaussianNB

import rushlight as torch
from support import require, to_device, to_numpy

RANDOM = np.random.default_rng(0)
DATA = {
    "X": RANDOM.normal(size=(30, 4)),
    "a": RANDOM.uniform(0.1, 1, size=30),
    "b": RANDOM.uniform(0.1, 1, size=30),
    "labels": RANDOM.integers(0, 3, size=30),
    "guesses": RANDOM.integers(0, 3, size=30),
}
MODULES = [cluster, fft, integrate, signal, spatial, special, stats]
MODULES += [decomposition, linear_model, metrics, preprocessing]
LIBRARIES = {module.__name__.rpartition(".")[2]: module for module in MODULES} | {
    "einops": einops,
    "split": model_selection.train_test_split,
    "GaussianNB": GaussianNB,
}

# These make arrays without naming a device.
ON_DEFAULT_DEVICE = [
    "stats.rankdata(labels * a[0])",
    "integrate.cumulative_simpson(a, initial=0)",
    "signal.lp2lp(a[:2], b[:3], 2.0)",
]
CALLS = [
    *ON_DEFAULT_DEVICE,
    "special.logsumexp(X, axis=0)",
    "special.softmax(X, axis=1)",
    "special.log_softmax(X)",
    "special.xlogy(a, b)",
    "stats.describe(X)[1:]",
    "stats.zscore(X)",
    "stats.gmean(a, weights=b)",
    "stats.entropy(a, b)",
    "stats.moment(X, order=3)",
    "stats.variation(X, ddof=1)",
    "stats.circmean(a)",
    "stats.tmean(a, (0.2, 0.9))",
    "stats.trim_mean(X, 0.1)",
    "stats.quantile(a, b[:3])",
    "integrate.trapezoid(X, axis=0)",
    "cluster.vq.whiten(X)",
    "stats.directional_stats(X).mean_direction",
    "fft.irfft(fft.rfft(X, axis=0), n=31, axis=0)",
    "signal.hilbert(a)",
    "decomposition.PCA(2, svd_solver='full').fit_transform(X)",
    "linear_model.Ridge(solver='svd').fit(X, a).predict(X)",
    "preprocessing.StandardScaler().fit_transform(X)",
    "preprocessing.MinMaxScaler().fit_transform(X)",
    "preprocessing.PolynomialFeatures().fit_transform(X)",
    "preprocessing.LabelEncoder().fit_transform(labels)",
    "preprocessing.KernelCenterer().fit_transform(X @ X.T)",
    "metrics.r2_score(a, b)",
    "metrics.accuracy_score(labels, guesses)",
    "metrics.f1_score(labels, guesses, average=None)",
    "metrics.roc_curve(labels == 0, a)",
    "metrics.pairwise.euclidean_distances(X[5:], X[:5])",
    "metrics.pairwise.rbf_kernel(X)",
    "split(X, labels, random_state=0)",
    "GaussianNB().fit(X, labels).predict_proba(X)",
    "einops.rearrange(X, '(h w) c -> c w h', h=5)",
    "einops.reduce(X, '(h w) c -> h', 'max', w=3)",
    "einops.reduce([a, b], 'k (n m) -> k m', 'mean', m=2)",
    "einops.repeat(a, 'n -> (n 2) 3')",
    "einops.unpack(*einops.pack([X, a], 'n *'), 'n *')",
]


def assert_agrees(ours, expected, device):
    if isinstance(expected, tuple | list):
        for pair in zip(ours, expected, strict=True):
            assert_agrees(*pair, device)
        return
    if type(expected) is not float:
        assert isinstance(ours, torch.Tensor)
        assert ours.device.type == device
        ours = to_numpy(ours)
    np.testing.assert_allclose(ours, expected, rtol=1e-9, atol=1e-12)


def check(call, device):
    torch.set_default_dtype(torch.float64)  # As in NumPy, for the libraries' own constants.
    tensors = {name: to_device(values, device) for name, values in DATA.items()}
    default_device = torch.device(device if call in ON_DEFAULT_DEVICE else "cpu")
    with sklearn.config_context(array_api_dispatch=True), default_device:
        assert_agrees(eval(call, LIBRARIES | tensors), eval(call, LIBRARIES | DATA), device)


@pytest.fixture(scope="module")
def worker():
    """SciPy reads its switch once, and other tests need a SciPy that never calls rushlight."""
    with (
        mock.patch.dict(os.environ, SCIPY_ARRAY_API="1"),
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor,
    ):
        yield executor


@pytest.mark.parametrize("call", CALLS)
def test_a_call_on_plain_tensors_stays_on_their_device(worker, device, call):
    require(device, "float64")
    worker.submit(check, call, device).result()
