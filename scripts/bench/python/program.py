"""One Python program, whose kernels are kparlua's or Numba's. It prints "case seconds checksum".

python program.py kparlua|numba SETTLE CASE

It times a case after running it for SETTLE seconds. If that is "first", it ends after the first result.
"""

import importlib
import statistics
import sys
import time
from collections.abc import Callable
from types import ModuleType

import numpy as np

Step = Callable[[], float]
random = np.random.default_rng(1)


def heat(kernels: ModuleType) -> Step:
    u = random.random((1000, 1000))
    v = u.copy()
    return lambda: float(kernels.heat(u, v))


def black_scholes(kernels: ModuleType) -> Step:
    spot, strike, years = random.uniform(1, 3, (3, 200_000))
    call = np.empty_like(spot)
    return lambda: kernels.black_scholes(spot, strike, years, call) or float(call[::1000].sum())


def mandelbrot(kernels: ModuleType) -> Step:
    counts = np.empty((400, 400), np.int32)
    return lambda: kernels.mandelbrot(counts, 200) or float(counts[::7, ::7].sum())


def gravity(kernels: ModuleType) -> Step:
    x, y, z, mass = random.random((4, 2000))
    pull = np.empty((3, 2000))
    return lambda: kernels.gravity(x, y, z, mass, pull) or float(abs(pull).sum())


def spmv(kernels: ModuleType) -> Step:
    n, offsets = 100_000, np.array([-1000, -50, -1, 0, 1, 50, 1000])
    ptr = np.arange(n + 1, dtype=np.int32) * 7
    col = ((np.arange(n)[:, None] + offsets) % n).astype(np.int32).ravel()
    val, x, y = random.random(7 * n), random.random(n), np.empty(n)
    return lambda: kernels.spmv(ptr, col, val, x, y) or float(y[::1000].sum())


def seconds_of(step: Step, settle: float) -> float:
    times: list[float] = []
    begin = time.perf_counter()
    while (start := time.perf_counter()) < begin + settle + 0.3 or len(times) < 7:
        step()
        if start > begin + settle:
            times.append(time.perf_counter() - start)
    return statistics.median(times)


def main(library: str, settle: str, case: str) -> None:
    step = globals()[case](importlib.import_module("with_" + library))
    checksum = step()
    print(case, 0 if settle == "first" else seconds_of(step, float(settle)), checksum)


if __name__ == "__main__":
    main(*sys.argv[1:])
