-- Particle in cell: kernels where particles meet the grid, and formulas for the rest.
package.path = arg[0]:gsub("[^/]*$", "?.lua;", 1) .. package.path
local kp, gallery = require "kpar", require "gallery"

local options = gallery.options [[
Follows the electrons of a cold, periodic plasma in one dimension, through one and a half of their oscillations.
  --cells N      of the grid (256)
  --particles N  in each cell (1000)
  --steps N      of the leapfrog (300)]]

-- Lengths are in cells, and the plasma frequency is 1.
local cells, n, duration = options.cells, options.cells * options.particles, 3 * math.pi
local dt, wavenumber = duration / options.steps, 2 * math.pi / cells
local rest = ((kp.arange(n) + 0.5) / options.particles):eval()
local displacement = (0.2 / wavenumber * kp.sin(wavenumber * rest)):eval()
local x, v = (rest + displacement):eval(), kp.view("f64", n)
local args = { x = x, v = v, cells = cells, charge = 1 / options.particles,
  density = kp.view("f64", cells), field = kp.view("f64", cells) }

local NEIGHBOURS = "f64 whole = floor(x(i)), part = x(i) - whole; i64 left = ((i64)whole % cells + cells) % cells;"
local deposit = kp.kernel { name = "deposit", NEIGHBOURS .. [[
  atomic_add(&density(left), charge * (1 - part));
  atomic_add(&density((left + 1) % cells), charge * part);]] }
local kick = kp.kernel { name = "kick", NEIGHBOURS .. [[
  v(i) -= time * (field(left) * (1 - part) + field((left + 1) % cells) * part);]] }

-- Gauss's law, with ions of density 1 at rest.
local function solve_field()
  args.density:fill(0)
  kp.parallel_for(n, args, deposit)
  local charge = (1 - args.density):eval()
  args.field:assign(charge:cumsum() - charge / 2)
  args.field:assign(args.field - args.field:mean())
end

local progress = kp.progress("plasma", options.steps)
for step = 1, options.steps do
  solve_field()
  args.time = step == 1 and dt / 2 or dt
  kp.parallel_for(n, args, kick)
  x:assign(x + dt * v)
  progress:update(step, "kinetic energy %.3g", (v * v):mean() / 2)
end
progress:close()

-- Until electrons overtake each other, each swings about its place of rest at exactly the plasma frequency.
local worst = kp.abs(x - rest - math.cos(duration) * displacement):max() / displacement:max()
gallery.check("the exact oscillation of a cold plasma", worst, 0.01 + 40 / cells ^ 2)
