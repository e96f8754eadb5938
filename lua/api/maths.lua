---@meta

--- # Maths
---
--- These work element by element on views, formulas and scalars, which broadcast. Given scalars alone they return a Lua
--- value. A function with a name from C has C's meaning and gives a float: `f32` for integers of up to 16 bits, and
--- `f64` for wider ones. `sqrt`, `exp`, `log`, `pow` and the trigonometric and hyperbolic functions take complex
--- numbers too.

---@class kpar
local kp = {}

---`a` where the condition is not 0 or false, and `b` elsewhere. Both are computed.
---@return any
function kp.where(condition, a, b) end

---`a * b + c`, rounded once.
---@return any
function kp.fma(a, b, c) end

---The magnitude. An integer keeps its type, and a complex number gives a real one.
---@return any
function kp.abs(a) end

---The real part.
---@return any
function kp.real(a) end

---The imaginary part.
---@return any
function kp.imag(a) end

---The complex conjugate.
---@return any
function kp.conj(a) end

---Whether each element is NaN.
---@return any
function kp.isnan(a) end

---Whether each element is infinite.
---@return any
function kp.isinf(a) end

---Whether each element is neither infinite nor NaN.
---@return any
function kp.isfinite(a) end

---Whether the sign is negative, as that of -0.0 is.
---@return any
function kp.signbit(a) end

---The square root.
---@return any
function kp.sqrt(a) end

---1 over the square root.
---@return any
function kp.rsqrt(a) end

---The cube root.
---@return any
function kp.cbrt(a) end

---The magnitude, as a float.
---@return any
function kp.fabs(a) end

---Rounds down, to a float.
---@return any
function kp.floor(a) end

---Rounds up, to a float.
---@return any
function kp.ceil(a) end

---Rounds towards 0, to a float.
---@return any
function kp.trunc(a) end

---Rounds to nearest, and a half to even, as NumPy's `round` does.
---@return any
function kp.rint(a) end

---The same as `kp.rint`.
---@return any
function kp.nearbyint(a) end

---Rounds to nearest, and a half away from 0.
---@return any
function kp.round(a) end

---`kp.rint`, as an `i64`.
---@return any
function kp.lrint(a) end

---`kp.round`, as an `i64`.
---@return any
function kp.lround(a) end

---The binary exponent.
---@return any
function kp.logb(a) end

---The binary exponent, as an `i32`.
---@return any
function kp.ilogb(a) end

---The exponential.
---@return any
function kp.exp(a) end

---2 to the power.
---@return any
function kp.exp2(a) end

---10 to the power.
---@return any
function kp.exp10(a) end

---The exponential less 1, accurate near 0.
---@return any
function kp.expm1(a) end

---The natural logarithm.
---@return any
function kp.log(a) end

---The logarithm to base 2.
---@return any
function kp.log2(a) end

---The logarithm to base 10.
---@return any
function kp.log10(a) end

---The logarithm of 1 + a, accurate near 0.
---@return any
function kp.log1p(a) end

---The sine.
---@return any
function kp.sin(a) end

---The inverse sine.
---@return any
function kp.asin(a) end

---The hyperbolic sine.
---@return any
function kp.sinh(a) end

---The inverse hyperbolic sine.
---@return any
function kp.asinh(a) end

---The cosine.
---@return any
function kp.cos(a) end

---The inverse cosine.
---@return any
function kp.acos(a) end

---The hyperbolic cosine.
---@return any
function kp.cosh(a) end

---The inverse hyperbolic cosine.
---@return any
function kp.acosh(a) end

---The tangent.
---@return any
function kp.tan(a) end

---The inverse tangent.
---@return any
function kp.atan(a) end

---The hyperbolic tangent.
---@return any
function kp.tanh(a) end

---The inverse hyperbolic tangent.
---@return any
function kp.atanh(a) end

---The error function.
---@return any
function kp.erf(a) end

---1 less the error function.
---@return any
function kp.erfc(a) end

---The logarithm of the gamma function's magnitude.
---@return any
function kp.lgamma(a) end

---The gamma function.
---@return any
function kp.tgamma(a) end

---Bessel's function of the first kind, of order 0.
---@return any
function kp.j0(a) end

---Bessel's function of the first kind, of order 1.
---@return any
function kp.j1(a) end

---Bessel's function of the second kind, of order 0.
---@return any
function kp.y0(a) end

---Bessel's function of the second kind, of order 1.
---@return any
function kp.y1(a) end

---`a < b`, of type `bool`.
---@return any
function kp.lt(a, b) end

---`a <= b`, of type `bool`.
---@return any
function kp.le(a, b) end

---`a > b`, of type `bool`.
---@return any
function kp.gt(a, b) end

---`a >= b`, of type `bool`.
---@return any
function kp.ge(a, b) end

---`a == b`, of type `bool`.
---@return any
function kp.eq(a, b) end

---`a ~= b`, of type `bool`.
---@return any
function kp.ne(a, b) end

---The lesser. A NaN wins.
---@return any
function kp.minimum(a, b) end

---The greater. A NaN wins.
---@return any
function kp.maximum(a, b) end

---The lesser, as a float. A NaN loses.
---@return any
function kp.fmin(a, b) end

---The greater, as a float. A NaN loses.
---@return any
function kp.fmax(a, b) end

---`a` to the power `b`, as a float.
---@return any
function kp.pow(a, b) end

---The angle of the point (b, a).
---@return any
function kp.atan2(a, b) end

---The length of the vector (a, b).
---@return any
function kp.hypot(a, b) end

---The remainder with the sign of `a`, as a float.
---@return any
function kp.fmod(a, b) end

---What is left of `a` after the nearest multiple of `b`. NumPy's `remainder` is `%`.
---@return any
function kp.remainder(a, b) end

---`a - b` if that is positive, and otherwise 0.
---@return any
function kp.fdim(a, b) end

---The magnitude of `a` with the sign of `b`.
---@return any
function kp.copysign(a, b) end

---The float next to `a`, towards `b`.
---@return any
function kp.nextafter(a, b) end

---`a` times 2 to the integer `b`.
---@return any
function kp.ldexp(a, b) end

---The same as `kp.ldexp`.
---@return any
function kp.scalbn(a, b) end

---Bessel's function of the first kind, of the integer order `a`.
---@return any
function kp.jn(a, b) end

---Bessel's function of the second kind, of the integer order `a`.
---@return any
function kp.yn(a, b) end
