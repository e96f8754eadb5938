-- A box of cells dealt out to the ranks in blocks, each with a halo of its neighbours' cells.
---@type kpar, table, table, kpar.Extension
local kp, mpi, core, native = ...
local recorder = native.recorder

local HALO_TAG, GATHER_TAG = 31000, 32000 -- above the script's

local domain = {}
local Domain = { __name = "kpar.mpi.domain", __index = domain }

-- For each domain, the sides of each axis with their stages, by the kind of view exchanged.
local plans = setmetatable({}, { __mode = "k" })

-- The split of `ranks` over the axes from `axis` on that cuts the least area, and that area. Ties go to the earlier
-- axes, whose faces have longer runs in memory. No block may be thinner than `min`.
---@param cells integer[]
---@param min integer
---@param wanted integer[] 0 where the script leaves the choice
---@param ranks integer
---@param axis integer
---@return integer[]?
---@return number
local function split(cells, min, wanted, ranks, axis)
  if axis > #cells then return ranks == 1 and {} or nil, 0 end
  local best, best_area = nil, math.huge
  for parts = math.min(ranks, cells[axis] // min), 1, -1 do
    if ranks % parts == 0 and (wanted[axis] == 0 or wanted[axis] == parts) then
      local rest, area = split(cells, min, wanted, ranks // parts, axis + 1)
      area = area + (parts - 1) / cells[axis]
      if rest and area < best_area * (1 - 1e-12) then best, best_area = { parts, table.unpack(rest) }, area end
    end
  end
  return best, best_area
end

-- An option as a list with an item for each axis.
---@param value any
---@param default any
---@param axes integer
---@param name string
---@return any[]
local function per_axis(value, default, axes, name)
  if type(value) == "table" then
    if #value ~= axes then core.fail(("%s needs %d items, not %d"):format(name, axes, #value)) end
    return table.move(value, 1, axes, 1, {})
  end
  if value == nil then value = default end
  return table.move({ value, value, value }, 1, axes, 1, {})
end

---@param options any
---@return integer[] cells
---@return boolean[] periodic
---@return integer[] ranks
local function read_axes(options)
  if type(options) ~= "table" or #options < 1 or #options > 3 then
    core.fail "mpi.cartesian takes a table of 1 to 3 extents"
  end
  local cells, axes = {}, #options
  local periodic, ranks = per_axis(options.periodic, false, axes, "periodic"), per_axis(options.ranks, 0, axes, "ranks")
  for axis = 1, axes do
    cells[axis] = core.integer(options[axis], "an extent", 1, 1 << 40)
    ranks[axis] = core.integer(ranks[axis], "an item of ranks", 0, core.size)
    if type(periodic[axis]) ~= "boolean" then core.fail "periodic must be true or false, or a list of them" end
  end
  for key in pairs(options) do
    if not cells[key] and key ~= "halo" and key ~= "periodic" and key ~= "ranks" then
      core.fail(("unknown option %s in mpi.cartesian (the options are halo, periodic, ranks)"):format(tostring(key)))
    end
  end
  return cells, periodic, ranks
end

-- A rank's place in the grid of blocks, which are numbered in row-major order, and the bounds of its cells.
---@param self table
---@param rank integer
---@return integer[] coords
---@return integer[] lo
---@return integer[] hi
local function block_of(self, rank)
  local coords, lo, hi = {}, {}, {}
  for axis = #self.cells, 1, -1 do
    local parts, cells = self.ranks[axis], self.cells[axis]
    coords[axis], rank = rank % parts, rank // parts
    lo[axis], hi[axis] = cells * coords[axis] // parts, cells * (coords[axis] + 1) // parts
  end
  return coords, lo, hi
end

-- The rank that is `step` blocks along an axis, or nil beyond an edge.
---@param self table
---@param axis integer
---@param step integer
---@return integer?
local function neighbour(self, axis, step)
  local here, parts, stride = self.coords[axis], self.ranks[axis], 1
  local there = (here + step) % parts
  if there ~= here + step and not self.periodic[axis] then return nil end
  for later = axis + 1, #self.ranks do stride = stride * self.ranks[later] end
  return core.rank + (there - here) * stride
end

---@param self table
---@return string
local function describe_split(self)
  local axes = {}
  for axis, count in ipairs(self.cells) do
    axes[axis] = ("%d/%d%s"):format(count, self.ranks[axis], self.periodic[axis] and " wrap" or "")
  end
  return ("%s, halo %d"):format(core.describe(axes), self.halo)
end

function mpi.cartesian(options)
  recorder.refuse("mpi.cartesian", "make the domain first")
  local cells, periodic, wanted = read_axes(options)
  local halo = core.integer(options.halo == nil and 1 or options.halo, "halo", 0, 1 << 20)
  local ranks = split(cells, math.max(halo, 1), wanted, core.size, 1)
  if not ranks then
    core.fail(("cannot split %s cells over %d ranks%s so that each block is at least %d thick"):format(
      core.describe(cells), core.size, options.ranks and " as " .. core.describe(wanted) or "", math.max(halo, 1)))
  end
  local self = setmetatable({ cells = cells, periodic = periodic, ranks = ranks, halo = halo, shape = {} }, Domain)
  core.agree("cartesian " .. describe_split(self))
  self.coords, self.lo, self.hi = block_of(self, core.rank)
  for axis = 1, #cells do self.shape[axis] = self.hi[axis] - self.lo[axis] + 2 * halo end
  plans[self] = {}
  return self
end

-- Checks that a view is a block's, and returns its device and its shape.
---@param self table
---@param view kpar.View
---@param writes boolean?
---@return string?
---@return integer[]
local function check_block(self, view, writes)
  if not plans[self] then core.fail "expected a domain: call its methods with a colon" end
  local device, shape = core.locate(view, writes), view.shape
  for axis, extent in ipairs(self.shape) do
    if shape[axis] ~= extent then
      core.fail(("this rank's block has the shape %s with its halo, but the view has %s"):format(
        core.describe(self.shape), core.describe(shape)))
    end
  end
  return device, shape
end

---@param view kpar.View
---@return any[] slices
local function whole_of(view)
  local slices = {}
  for d = 1, view.rank do slices[d] = kp.all end
  return slices
end

function domain:interior(view)
  check_block(self, view)
  local slices = whole_of(view)
  for axis, extent in ipairs(self.shape) do slices[axis] = { self.halo, extent - self.halo } end
  return view:sub(table.unpack(slices))
end

-- What is exchanged with the neighbours along an axis. Faces span the halos of the other axes, so that edges and
-- corners arrive without messages of their own.
---@param self table
---@param view kpar.View
---@param axis integer
---@return table[]
local function plan_sides(self, view, axis)
  local halo, extent, shape, sides = self.halo, self.shape[axis], view.shape, {}
  local function layer(from)
    local slices = whole_of(view)
    slices[axis] = { from, from + halo }
    return slices
  end
  shape[axis] = halo
  for step = -1, 1, 2 do
    local rank, tag = neighbour(self, axis, step), HALO_TAG + 4 * axis
    sides[#sides + 1] = rank and { rank = rank, send_tag = tag + step, receive_tag = tag - step,
      face = layer(step < 0 and halo or extent - 2 * halo), ghosts = layer(step < 0 and 0 or extent - halo),
      outgoing = recorder.view(view.type, shape), incoming = recorder.view(view.type, shape) }
  end
  return sides
end

---@param sides table[]
---@param device string?
local function start_messages(sides, device)
  for _, side in ipairs(sides) do
    side.receive = core.receive(side.incoming, device, side.rank, side.receive_tag)
    side.send = core.start(side.outgoing, side.rank, side.send_tag, false)
  end
end

---@param sides table[]
local function finish_messages(sides)
  for _, side in ipairs(sides) do core.finish(side.receive) end
  for _, side in ipairs(sides) do core.finish(side.send) end
end

-- The steps are given the stages only so that a graph knows what they touch.
---@param view kpar.View
---@param device string?
---@param sides table[] one or two
local function exchange_along(view, device, sides)
  local first, last = sides[1], sides[#sides]
  for _, side in ipairs(sides) do
    local face <close> = view:sub(table.unpack(side.face))
    core.copy(side.outgoing, face, device)
  end
  recorder.step("domain:exchange", "communicates", 4, start_messages, sides, device, first.outgoing, last.outgoing,
    first.incoming, last.incoming)
  recorder.step("domain:exchange", "waits", 3, finish_messages, sides, first.outgoing, last.outgoing, first.incoming,
    last.incoming)
  for _, side in ipairs(sides) do
    local ghosts <close> = view:sub(table.unpack(side.ghosts))
    core.copy(ghosts, side.incoming, device)
  end
end

function domain:exchange(view)
  local device, shape = check_block(self, view, true)
  if self.halo == 0 then return end
  local key = view.type .. (device or "") .. " " .. table.concat(shape, " ", #self.cells + 1)
  local plan = plans[self][key] or {}
  plans[self][key] = plan
  for axis = 1, #self.cells do
    plan[axis] = plan[axis] or plan_sides(self, view, axis)
    if plan[axis][1] then exchange_along(view, device, plan[axis]) end
  end
end

function domain:gather(view, root)
  recorder.refuse "domain:gather"
  root = core.root(root)
  local device, slices = check_block(self, view), whole_of(view)
  local mine <close> = self:interior(view)
  local shape = table.move(self.cells, 1, #self.cells, 1, view.shape)
  core.agree(("domain:gather to rank %d of %s %s"):format(root, view.type, core.describe(shape)))
  local outgoing = kp.view(view.type, mine.shape)
  core.copy(outgoing, mine, device)
  local whole, send = core.rank == root and kp.view(view.type, shape) or nil, core.start(outgoing, root, GATHER_TAG)
  for rank = 0, whole and core.size - 1 or -1 do ---@cast whole -nil
    local _, lo, hi = block_of(self, rank)
    for axis = 1, #lo do slices[axis] = { lo[axis], hi[axis] } end
    local place <close> = whole:sub(table.unpack(slices))
    local incoming <close> = kp.view(view.type, place.shape)
    core.finish(core.start(incoming, rank, GATHER_TAG, true))
    kp.deep_copy(place, incoming)
  end
  core.finish(send)
  return whole
end
