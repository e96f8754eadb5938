---@meta kpar.fft

--- # FFT
---
--- `require "kpar.fft"` gives the module, called `fft` here: NumPy's transforms, of views or formulas, on the current
--- space. `f32`, `c64` and the 16-bit floats give single precision, and all other types double. No transform changes
--- its input, unless that is also `out`. A graph records them.

---The module.
---@class kpar.Fft
local fft = {}

---Options of a transform along one axis.
---@class kpar.FftOptions
---@field n? integer the transform's length; the input is cut, or padded with zeros
---@field axis? integer by default the last
---@field norm? "backward"|"ortho"|"forward" which direction is divided by the length; `ortho` divides both by its root
---@field out? kpar.View takes the result, and has its type and shape

---Options of a transform along several axes.
---@class kpar.FftnOptions
---@field s? integer[] a length for each axis, or -1 for the input's
---@field axes? integer[] by default all, or as many of the last as `s` has lengths
---@field norm? "backward"|"ortho"|"forward"
---@field out? kpar.View

---The discrete Fourier transform along one axis.
---@param x kpar.View|kpar.Formula
---@param options? kpar.FftOptions
---@return kpar.View
function fft.fft(x, options) end

---The inverse of `fft`.
---@param x kpar.View|kpar.Formula
---@param options? kpar.FftOptions
---@return kpar.View
function fft.ifft(x, options) end

---The first `n // 2 + 1` terms of `fft`, for real values.
---@param x kpar.View|kpar.Formula
---@param options? kpar.FftOptions
---@return kpar.View
function fft.rfft(x, options) end

---The inverse of `rfft`. From m terms it makes `2 * (m - 1)` values, so an odd length needs `n`.
---@param x kpar.View|kpar.Formula
---@param options? kpar.FftOptions
---@return kpar.View
function fft.irfft(x, options) end

---`fft` along several axes.
---@param x kpar.View|kpar.Formula
---@param options? kpar.FftnOptions
---@return kpar.View
function fft.fftn(x, options) end

---The inverse of `fftn`.
---@param x kpar.View|kpar.Formula
---@param options? kpar.FftnOptions
---@return kpar.View
function fft.ifftn(x, options) end

---`rfft` along the last of the axes, and `fft` along the others.
---@param x kpar.View|kpar.Formula
---@param options? kpar.FftnOptions
---@return kpar.View
function fft.rfftn(x, options) end

---The inverse of `rfftn`.
---@param x kpar.View|kpar.Formula
---@param options? kpar.FftnOptions
---@return kpar.View
function fft.irfftn(x, options) end

---The frequency of each term of `fft`, in cycles for a unit of length.
---@param n integer
---@param options? {d:number|kpar.Cell} the samples' spacing, by default 1
---@return kpar.View
function fft.fftfreq(n, options) end

---The frequency of each term of `rfft`, in cycles for a unit of length.
---@param n integer
---@param options? {d:number|kpar.Cell} the samples' spacing, by default 1
---@return kpar.View
function fft.rfftfreq(n, options) end

return fft
