-- A pseudo-spectral solver, written in array formulas and Fourier transforms.
package.path = arg[0]:gsub("[^/]*$", "?.lua;", 1) .. package.path
local kp, fft, gallery = require "kpar", require "kpar.fft", require "gallery"

local options = gallery.options [[
Carries a soliton of the Korteweg-de Vries equation, u_t + 6 u u_x + u_xxx = 0, along a periodic line.
  --size N   points on the line (512)
  --steps N  of time, each 0.001 long (2000)]]

local n, length, speed, dt = options.size, 30, 4, 0.001
local x = (kp.arange(n) * (length / n)):eval()

---The exact solution.
---@param t number
---@return kpar.Formula
local function soliton(t)
  local distance = (x - speed * t) % length - length / 2
  return speed / 2 / kp.cosh(math.sqrt(speed) / 2 * distance) ^ 2
end

local ik = (kp.complex(0, 2 * math.pi) * fft.rfftfreq(n, { d = length / n })):eval()
local half_step = kp.exp(-dt / 2 * ik * ik * ik):eval() -- solves the stiff term, u_xxx, exactly
local u, v = kp.view("f64", n), fft.rfft(soliton(0))

---What the term 6 u u_x adds to a spectrum in one step.
---@param spectrum kpar.View|kpar.Formula
---@return kpar.View
local function change(spectrum)
  fft.irfft(spectrum, { n = n, out = u })
  local squares = fft.rfft(u * u)
  return squares:assign(-3 * dt * ik * squares)
end

for _ = 1, options.steps do -- the classical Runge-Kutta method, with an integrating factor
  local a = change(v)
  local b = change(half_step * (v + a / 2))
  local c = change(half_step * v + b / 2)
  local d = change(half_step * (half_step * v + c))
  v:assign(half_step * (half_step * (v + a / 6) + (b + c) / 3) + d / 6)
end

fft.irfft(v, { n = n, out = u })
local exact = soliton(options.steps * dt)
kp.plot("spectral.svg", { { x, soliton(0), label = "at first" }, { x, u, label = "at last" } }, { xlabel = "x" })
print(("the crest is at x = %.2f; see spectral.svg"):format(x[u:argmax()]))
gallery.check("the exact soliton", math.sqrt(((u - exact) ^ 2):mean()), 1e-6)
