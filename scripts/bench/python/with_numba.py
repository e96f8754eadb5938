"""The kernels of program.py, for Numba. Like kparlua's they are parallel and cached, and have no fast maths."""

from collections.abc import Callable
from math import erf, exp, log, sqrt
from typing import Any

from numba import njit, prange
from numpy.typing import NDArray

Array = NDArray[Any]
# Python's model would test each divisor, which keeps loops out of SIMD lanes.
kernel: Callable[[Callable[..., Any]], Callable[..., Any]] = njit(parallel=True, cache=True, error_model="numpy")


@kernel
def heat(u: Array, v: Array) -> float:
    total = 0.0
    for i in prange(1, u.shape[0] - 1):
        for j in range(1, u.shape[1] - 1):
            mean = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])
            change = mean - u[i, j]
            v[i, j] = mean
            total += change * change
    return total


@kernel
def black_scholes(spot: Array, strike: Array, years: Array, call: Array) -> None:
    for i in prange(len(call)):
        spread = 0.3 * sqrt(years[i])
        d = (log(spot[i] / strike[i]) + 0.065 * years[i]) / spread
        call[i] = 0.5 * (
            spot[i] * (1 + erf(d * 0.7071067811865476))
            - strike[i] * exp(-0.02 * years[i]) * (1 + erf((d - spread) * 0.7071067811865476))
        )


@kernel
def mandelbrot(counts: Array, limit: int) -> None:
    for i in prange(counts.shape[0]):
        for j in range(counts.shape[1]):
            a, b = -2 + 2.5 * j / counts.shape[1], -1.25 + 2.5 * i / counts.shape[0]
            x, y, n = 0.0, 0.0, 0
            while n < limit and x * x + y * y <= 4:
                x, y = x * x - y * y + a, 2 * x * y + b
                n += 1
            counts[i, j] = n


@kernel
def gravity(x: Array, y: Array, z: Array, mass: Array, pull: Array) -> None:
    for i in prange(len(x)):
        ax = ay = az = 0.0
        for k in range(len(x)):
            dx, dy, dz = x[k] - x[i], y[k] - y[i], z[k] - z[i]
            r2 = dx * dx + dy * dy + dz * dz + 1e-4
            weight = mass[k] / (r2 * sqrt(r2))
            ax += weight * dx
            ay += weight * dy
            az += weight * dz
        pull[0, i], pull[1, i], pull[2, i] = ax, ay, az


@kernel
def spmv(ptr: Array, col: Array, val: Array, x: Array, y: Array) -> None:
    for i in prange(len(y)):
        s = 0.0
        for k in range(ptr[i], ptr[i + 1]):
            s += val[k] * x[col[k]]
        y[i] = s
