-- Reductions, of a whole array or along an axis, and running sums.
local kp = require "kpar"
local native = require "lua.formula.native"
local Program = require "lua.formula.program"
local rehearsal = require "lua.formula.rehearsal"
local store = require "lua.formula.store"
local types = require "lua.formula.types"

local KIND, format, gsub = types.KIND, string.format, string.gsub

-- An axis is reduced in runs, whose results are reduced in turn. That keeps sums accurate and every thread busy.
local ROW_RUN, COLUMN_RUN = 16384, 256
local MIN_ROW = 32 -- elements that repay a reduction in lanes
local MIN_RUNS = 16 -- that repay a search by runs
local ROWS_IN_TEAM = 8
local MAX_COLUMNS = 2048 -- whose totals stay in a CPU's first cache

local reduce = {}

---How `value`, found at `place`, joins `total`, found `at`.
---@class kpar.formula.Fold
---@field name string
---@field type string of `total`
---@field identity string
---@field update string
---@field reducer kpar.Reducer
---@field locates? boolean

local SUM_TYPE = { bool = "i64", signed = "i64", unsigned = "u64" }
local WIDER = { f32 = "f64", c64 = "c128" }

-- The first NaN wins, and otherwise the first of the best.
local LOCATE = [[const bool wins = (value SIGN total) | ((value != value) & (total == total)) |
  (((value == total) | (value != value)) & (place < at));
total = wins ? value : total; at = wins ? place : at;]]

---@param type string
---@param is_greatest boolean
---@return string
local function extreme(type, is_greatest)
  if KIND[type] == "real" then return is_greatest and "INFINITY" or "-INFINITY" end
  if KIND[type] == "signed" then return format("INT%d_%s", types.BITS[type], is_greatest and "MAX" or "MIN") end
  return is_greatest and format("UINT%d_MAX", types.BITS[type]) or "0"
end

---@param name string
---@param type string of the elements
---@return kpar.formula.Fold
local function make_fold(name, type)
  local fold = { name = name, type = type == "bool" and "u8" or type }
  if name == "sum" or name == "prod" or name == "mean" then
    fold.type = name == "mean" and types.level(type) < 3 and "f64" or SUM_TYPE[KIND[type]] or type
    local sign, reducer = name == "prod" and "*" or "+", name == "prod" and kp.prod or kp.sum
    fold.identity, fold.reducer = name == "prod" and "1" or "0", reducer("total", fold.type)
    fold.update = format(fold.type == "i64" and "total = (u64)total %s (u64)value;" or "total %s= value;", sign)
  elseif name == "any" or name == "all" then
    fold.type, fold.identity = "u8", name == "all" and "1" or "0"
    fold.update = name == "all" and "total &= value;" or "total |= value;"
    fold.reducer = kp.reducer { { "total", "u8", fold.identity }, join = (gsub(fold.update, "value", "other.total")) }
  else
    if KIND[type] == "complex" then types.fail("%s does not take %s, which has no order", name, type) end
    local which = string.sub(name, -3)
    fold.identity, fold.locates = extreme(fold.type, which == "min"), name ~= which
    fold.update = fold.locates and gsub(LOCATE, "SIGN", which == "min" and "<" or ">") or
      format("total = %s(total, value);", which)
    fold.reducer = not fold.locates and kp[which]("total", fold.type) or
      kp.reducer { { "total", fold.type, fold.identity }, { "at", "i64", "INT64_MAX" },
        join = (gsub(fold.update, "%a+", { value = "other.total", place = "other.at" })) }
  end
  return fold --[[@as kpar.formula.Fold]]
end

---@type table<string, kpar.formula.Fold>
local folds = {}

---@param name string
---@param type string
---@return kpar.formula.Fold
local function fold_of(name, type)
  local key = name .. " " .. type
  folds[key] = folds[key] or make_fold(name, types.read(type))
  return folds[key]
end

---@param fold kpar.formula.Fold
---@param value kpar.formula.Value
---@param place? kpar.formula.Value
---@return string
local function join(fold, value, place)
  local tests = (fold.name == "any" or fold.name == "all") and " != 0" or ""
  return format("const %s value = %s%s;\n%s%s", fold.type, value.text, tests,
    fold.locates and place and format("const i64 place = %s;\n", place.text) or "", fold.update)
end

---@type table<string, kpar.Kernel> by the reduction's name and the formula's signature
local flat_kernels = setmetatable({}, { __mode = "v" })

---@param fold kpar.formula.Fold
---@param signature string
---@param count integer
---@param args table
---@return kpar.Kernel?
local function flat_kernel(fold, signature, count, args)
  local kernel = flat_kernels[fold.name .. signature]
  if kernel then return kernel end
  local program, value = Program.decode(signature)
  local _, _, body = program:launch(join(fold, value, { text = "i0" }))
  body.reduce = fold.reducer
  kernel = kp.kernel(body)
  if not rehearsal.is_at_hand(count, args, kernel) then return nil end
  flat_kernels[fold.name .. signature] = kernel
  return kernel
end

---@param fold kpar.formula.Fold
---@param program kpar.formula.Program
---@param value kpar.formula.Value
---@param place? kpar.formula.Value
---@param options? kpar.ReduceOptions
---@return any ...
local function fold_program(fold, program, value, place, options)
  program:arrange()
  local policy, args, body = program:launch(join(fold, value, place))
  body.reduce = fold.reducer
  return rehearsal.launch(program.round, kp.parallel_reduce, policy, args, body, options)
end

---@param round? kpar.formula.Round
---@param fold kpar.formula.Fold
---@param array kpar.View|kpar.Formula
---@param options? kpar.ReduceOptions
---@return any total
---@return integer? at
local function whole(round, fold, array, options)
  local args, count, signature = native.flatten(array)
  local kernel = args and flat_kernel(fold, signature, count, args)
  if args and kernel then return rehearsal.launch(round, kp.parallel_reduce, count, args, kernel, options) end
  local program <close> = Program.new(array.shape, nil, round)
  local value = program:compute(array)
  local place = fold.locates and program:position(program.at, array.shape) or nil
  return fold_program(fold, program, value, place, options)
end

---@param program kpar.formula.Program
---@param axis kpar.formula.Variable
---@return kpar.formula.Variable[]
local function loops_besides(program, axis)
  local others = {}
  for _, loop in ipairs(program.loops) do others[#others + 1] = loop ~= axis and loop or nil end
  return others
end

---@param program kpar.formula.Program
---@param axis integer
---@param index kpar.formula.Index
---@return kpar.formula.Index[]
local function replaced(program, axis, index)
  local at = table.move(program.at, 1, #program.at, 1, {})
  at[axis] = index
  return at
end

-- Gives each iteration some neighbouring lines along the axis, so that memory is read in order: a strip of them on a
-- CPU, and one on a GPU. `write` gets the head of a loop of C over those lines, and the steps.
---@param program kpar.formula.Program
---@param axis kpar.formula.Variable
---@param run? kpar.formula.Variable
---@param is_single boolean
---@param write fun(each_line: string, steps: string): string
local function launch_strips(program, axis, run, is_single, write)
  local outer, each_line = loops_besides(program, axis), ""
  local lines = not is_single and table.remove(outer)
  outer[#outer + 1] = run
  if lines then
    local strips = (lines.extent + MAX_COLUMNS - 1) // MAX_COLUMNS
    outer[#outer + 1] = program:variable(strips, "strip").variable
    program.args.lines, program.args.width = lines.extent, (lines.extent + strips - 1) // math.max(strips, 1)
    each_line = gsub("for (i64 $ = strip * width, end = min($ + width, lines); $ < end; $++)", "%$", lines.text)
  end
  local values, count = program:unravel("job", outer)
  local steps, header = program:code()
  rehearsal.launch(program.round, kp.parallel_for, count, program.args,
    { index = "job", header = header, Program.declare(values) .. write(each_line, steps) })
end

-- Gives each line along the axis, or each run of one, to a thread's lanes. `write` gets the steps.
---@param program kpar.formula.Program
---@param axis kpar.formula.Variable
---@param run? kpar.formula.Variable
---@param write fun(steps: string): table
local function launch_rows(program, axis, run, write)
  local outer = loops_besides(program, axis)
  outer[#outer + 1] = run
  local values, count = program:unravel("job", outer)
  local steps, header = program:code()
  local lets = {}
  for v, value in ipairs(values) do lets[v] = kp.let(value[1], value[2]) end
  program.args.jobs = count
  local teams = kp.team { (count + ROWS_IN_TEAM - 1) // ROWS_IN_TEAM, team_size = ROWS_IN_TEAM, vector_length = 32 }
  rehearsal.launch(program.round, kp.parallel_for, teams, program.args,
    { header = header,
      kp.team_thread_range("row", "team_size") {
        kp.let("job", "league_rank * team_size + row"),
        kp.when "job < jobs" { lets, write(steps) },
      },
    })
end

---@param program kpar.formula.Program
---@param axis kpar.formula.Variable
---@return boolean
local function is_along_rows(program, axis)
  program:sort_loops()
  return program.loops[#program.loops] == axis and
    (#program.loops == 1 or rehearsal.choose(program.round, axis.extent >= MIN_ROW))
end

---Reduces each run of an axis.
---@param round? kpar.formula.Round
---@param fold kpar.formula.Fold
---@param array kpar.View|kpar.Formula
---@param places? kpar.View where the array's elements were found, if in an earlier round
---@param axis integer
---@return kpar.View totals
---@return kpar.View? places
local function reduce_runs(round, fold, array, places, axis)
  local shape = array.shape
  local program <close> = Program.new(shape, axis, round)
  local along = program.at[axis].variable --[[@as kpar.formula.Variable]]
  local value, place = program:compute(array), places and program:compute(places) or along
  local by_rows = is_along_rows(program, along)
  local span = by_rows and ROW_RUN or COLUMN_RUN
  program.args.span, program.args.length = span, shape[axis]
  shape[axis] = math.max((shape[axis] + span - 1) // span, 1)
  local run = program:variable(shape[axis], "run")
  local totals, found = native.unfilled(fold.type, shape), fold.locates and native.unfilled("i64", shape) or nil
  local total = program:element(totals, replaced(program, axis, run))
  local at = found and program:element(found, replaced(program, axis, run))
  program:arrange(along)
  local save = format("%s = total;", total.text) .. (at and format(" %s = at;", at.text) or "")
  if by_rows then
    launch_rows(program, along, run.variable, function(steps)
      return { kp.thread_vector_range(along.text, "run * span", "min(run * span + span, length)") {
        reduce = fold.reducer, steps .. join(fold, value, place) }, save }
    end)
    return totals, found
  end
  launch_strips(program, along, run.variable, native.on_gpu(), function(each_line, steps)
    local start = format("%s total = %s; i64 at = INT64_MAX;", fold.type, fold.identity)
    local resume = format("%s total = %s;", fold.type, total.text) .. (at and format(" i64 at = %s;", at.text) or "")
    local each = gsub("for (i64 $ = run * span, stop = min($ + span, length); $ < stop; $++)", "%$", along.text)
    local update = steps .. join(fold, value, place)
    if each_line == "" then return format("%s\n%s {\n%s\n}\n%s", start, each, update, save) end
    return format("%s { %s %s }\n%s %s {\n%s\n%s\n%s\n}", each_line, start, save, each, each_line, resume, update, save)
  end)
  return totals, found
end

---The fold of a fold's runs.
---@param fold kpar.formula.Fold
---@return kpar.formula.Fold
local function next_fold(fold)
  return fold_of(fold.name, (fold.name == "sum" or fold.name == "mean") and WIDER[fold.type] or fold.type)
end

---@param fold kpar.formula.Fold
---@param array kpar.View|kpar.Formula
---@param axis integer
---@return kpar.View # with the axis still there, of extent 1
local function along_axis(fold, array, axis)
  local totals, places = rehearsal.perform(reduce_runs, fold, array, nil, axis)
  if select(2, native.packs()) then -- a longer axis would have a second fold, and a third that may read wider totals
    local second = next_fold(fold)
    rehearsal.rehearse(reduce_runs, second, totals, places, axis)
    rehearsal.rehearse(reduce_runs, next_fold(second), native.unfilled(second.type, totals.shape), places, axis)
  end
  while totals:extent(axis - 1) > 1 do
    local earlier <close> = totals
    fold = next_fold(fold)
    totals, places = reduce_runs(nil, fold, earlier, places, axis)
  end
  return places or totals
end

-- Keeping places slows the lanes, so a long vector is first searched for its best run, and only that for the place.
---@param round? kpar.formula.Round
---@param fold kpar.formula.Fold
---@param array kpar.View|kpar.Formula
---@param options? kpar.ReduceOptions
---@return any total
---@return integer? at
local function locate_in_runs(round, fold, array, options)
  local bests <close> = reduce_runs(round, fold_of(string.sub(fold.name, 4), array.type), array, nil, 1)
  local run <close> = kp.view("i64", 1)
  whole(round, fold_of(fold.name, bests.type), bests, { into = { kp.view(bests.type, 1), run } })
  local program <close> = Program.new { ROW_RUN }
  program.round = round
  local place = program:step({ type = "i64", code = format("min($1 * %d + $2, $3 - 1)", ROW_RUN) },
    { program:compute(run), program:position(program.at, { ROW_RUN }), program:argument(#array) })
  return fold_program(fold, program, program:compute(array, { program:variable(#array, place.text) }), place, options)
end

---@param round? kpar.formula.Round
---@param fold kpar.formula.Fold
---@param array kpar.View|kpar.Formula
---@param options? kpar.ReduceOptions
---@return any total
---@return integer? at
local function reduce_all(round, fold, array, options)
  local by_runs = fold.locates and array.rank == 1 and rehearsal.choose(round, #array > MIN_RUNS * ROW_RUN)
  return (by_runs and locate_in_runs or whole)(round, fold, array, options)
end

---@param name string
---@param totals kpar.View
---@param type string of the result
---@param count integer of the elements in each total
---@param into? kpar.View
---@return kpar.View
local function deliver(name, totals, type, count, into)
  if name ~= "mean" and totals.type == type and not into then return totals end
  local result = (name == "mean" and totals / count or totals):astype(type)
  return store.assign(into or totals.type == type and totals or kp.view(type, totals.shape), result)
end

---@param fold kpar.formula.Fold
---@param type string of the elements
---@return string
local function result_type(fold, type)
  if fold.locates then return "i64" end
  return (fold.name == "any" or fold.name == "all" or type == "bool" and fold.type == "u8") and "bool" or fold.type
end

---@param name string
---@param array kpar.View|kpar.Formula
---@param axis? integer from 1
---@param into? any a view or a cell
---@return any
function reduce.reduce(name, array, axis, into)
  local fold, shape = fold_of(name, array.type), array.shape
  local type, count = result_type(fold, array.type), axis and shape[axis] or #array
  if count == 0 and string.find(name, "m[ia][nx]$") then
    types.fail("%s of nothing: the shape is %s", name, types.shape_text(shape))
  end
  if not axis and (not into or types.is_cell(into)) then
    if type == "bool" and not into then
      native.refuse_recording(name .. " without { into = cell }", "`if` cannot look inside a cell")
    end
    local total, at = rehearsal.perform(reduce_all, fold, array)
    local result = at or name == "mean" and total / count or total
    if type == "bool" then result = kp.ne(total, 0) end
    return into and into:set(result) or result
  end
  local totals ---@type kpar.View
  if axis then
    table.remove(shape, axis)
    totals = along_axis(fold, array, axis):reshape(shape[1] and shape or 1)
  else
    local results = { kp.view(fold.type, 1), fold.locates and kp.view("i64", 1) or nil }
    rehearsal.perform(reduce_all, fold, array, { into = results })
    totals = results[2] or results[1]
  end
  local result = deliver(name, totals, type, count, into)
  if axis and next_fold(fold).type ~= fold.type and select(2, native.packs()) then -- as at another length of the axis
    local other <close> = kp.view(totals.type == fold.type and next_fold(fold).type or fold.type, totals.shape)
    deliver(name, other, type, count, into and kp.view(into.type, into.shape))
  end
  return result
end

---@param round? kpar.formula.Round
---@param fold kpar.formula.Fold
---@param result kpar.View
---@param array kpar.View|kpar.Formula
---@param axis integer from 1
local function accumulate(round, fold, result, array, axis)
  local shape = array.shape
  local program <close> = Program.new(shape, axis, round)
  local along = program.at[axis].variable --[[@as kpar.formula.Variable]]
  local value, element = program:compute(array), program:element(result, program.at)
  local by_rows = is_along_rows(program, along)
  local is_single = by_rows or native.on_gpu()
  program:arrange(along)
  local scan = format("%s\nif (final) %s = total;", join(fold, value), element.text)
  if #program.loops == 1 then
    local policy, args, body = program:launch(scan)
    body.scan = fold.reducer
    return rehearsal.launch(round, kp.parallel_scan, policy, args, body, { into = kp.view(fold.type, 1) })
  end
  program.args.length = shape[axis]
  if by_rows and native.on_gpu() then
    return launch_rows(program, along, nil, function(steps)
      return kp.thread_vector_range(along.text, "length") { scan = fold.reducer, steps .. scan }
    end)
  end
  launch_strips(program, along, nil, is_single, function(each_line, steps)
    local each = gsub("for (i64 $ = 0, before = -1; $ < length; $++, before++)", "%$", along.text)
    local update = format("%s%s\n%s = total;", steps, join(fold, value), element.text)
    if is_single then return format("%s total = 0;\n%s {\n%s\n}", fold.type, each, update) end
    local earlier = gsub(element.text, along.text, "before")
    return format("%s %s {\n%s total = 0;\nif (before >= 0) total = %s;\n%s\n}", each, each_line, fold.type, earlier,
      update)
  end)
end

---@param array kpar.View|kpar.Formula
---@param axis integer from 1
---@return kpar.View
function reduce.cumsum(array, axis)
  local fold = fold_of("sum", array.type)
  local result = native.unfilled(fold.type, array.shape)
  rehearsal.perform(accumulate, fold, result, array, axis)
  return result
end

return reduce
