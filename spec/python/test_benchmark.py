"""The benchmark's two sets of kernels agree. Numba's run as plain Python here."""

import pathlib
import runpy
import sys
import types

import numpy as np

FOLDER = pathlib.Path(__file__).parents[2] / "scripts/bench/python"


def arguments():
    random = np.random.default_rng(1).random
    return {
        "heat": (random((5, 7)), np.zeros((5, 7))),
        "black_scholes": (*(1 + random((3, 9))), np.zeros(9)),
        "mandelbrot": (np.zeros((5, 7), np.int32), 20),
        "gravity": (*random((4, 9)), np.zeros((3, 9))),
        "spmv": (np.int32([0, 2, 3]), np.int32([0, 1, 1]), random(3), random(2), np.zeros(2)),
    }


def test_the_kernels_agree(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", types.SimpleNamespace(njit=lambda **_: lambda f: f, prange=range))
    ours, theirs = (runpy.run_path(FOLDER / f"with_{name}.py") for name in ("kparlua", "numba"))
    for (name, given), expected in zip(arguments().items(), arguments().values(), strict=True):
        results = ours[name](*given) or 0, theirs[name](*expected) or 0
        for pair in results, *zip(given, expected, strict=True):
            np.testing.assert_allclose(*pair, rtol=1e-12, atol=1e-14, err_msg=name)
