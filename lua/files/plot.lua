-- Curves, as an SVG file.
---@type kpar, kpar.files.Native, kpar.files.Xml
local _, native, xml = ...
local fail, describe, concat = native.fail, native.describe, table.concat

local LEFT, TOP, WIDTH, HEIGHT, ROW = 90, 40, 560, 380, 18
-- Okabe and Ito's colours, which the colour-blind can tell apart.
local COLOURS = { "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000" }
local DASHES = { "none", "8 4", "2 3" }

---@class kpar.files.Curve
---@field x number[] NaN where there is no point; on a logarithmic axis, the logarithms
---@field y number[]
---@field label? string escaped

---@class kpar.files.Axis
---@field low number
---@field high number
---@field is_log boolean

---@param data any
---@param what string
---@param is_log boolean
---@return number[]
local function read_values(data, what, is_log)
  if native.is_array(data) then
    if data.rank ~= 1 then fail("%s must have rank 1, not the shape {%s}", what, concat(data.shape, ", ")) end
    if data.type:find "^c" then fail("%s must be real, not %s", what, data.type) end
    data = ((data.type == "u64" or data.type == "bool") and data:astype "f64" or data):totable()
  elseif type(data) ~= "table" then
    fail("%s must be a view, a formula or a list, not %s", what, describe(data))
  end
  local values = {}
  for i = 1, #data do
    if type(data[i]) ~= "number" then fail("item %d of %s must be a number, not %s", i, what, describe(data[i])) end
    local value = is_log and math.log(data[i], 10) or data[i] + 0.0
    values[i] = value - value == 0 and value or 0 / 0
  end
  return values
end

---@param given any
---@param options table
---@return kpar.files.Curve[]
local function read_curves(given, options)
  if type(given) ~= "table" or #given == 0 then fail("plot takes a list of { x, y }, not %s", describe(given)) end
  local curves = {}
  for c = 1, #given do
    local curve, name = given[c], "curve " .. c
    if type(curve) ~= "table" then fail("%s must be a table { x, y }, not %s", name, describe(curve)) end
    for key in pairs(curve) do
      if key ~= 1 and key ~= 2 and key ~= "label" then fail("%s takes x, y and label, not %s", name, describe(key)) end
    end
    local x = read_values(curve[1], name .. "'s x", options.logx)
    local y = read_values(curve[2], name .. "'s y", options.logy)
    if #x ~= #y then fail("%s has %d values of x and %d of y", name, #x, #y) end
    for i = 1, #x do
      if x[i] ~= x[i] or y[i] ~= y[i] then x[i], y[i] = 0 / 0, 0 / 0 end
    end
    curves[c] = { x = x, y = y, label = curve.label ~= nil and xml.text(curve.label, "a label") or nil }
  end
  return curves
end

---@param curves kpar.files.Curve[]
---@param name "x"|"y"
---@param is_log boolean
---@return kpar.files.Axis
local function make_axis(curves, name, is_log)
  local low, high = math.huge, -math.huge
  for _, curve in ipairs(curves) do
    for _, value in ipairs(curve[name]) do
      if value < low then low = value end
      if value > high then high = value end
    end
  end
  if low > high then low, high = 0.0, 1.0 end
  local half, size = high / 2 - low / 2, math.max(math.abs(low), math.abs(high)) -- halved, so as not to overflow
  local margin = half > math.max(size * 1e-13, 1e-300) and half * 0.08 or size > 1e-290 and size * 0.05 or 0.5
  return { low = math.max(low - margin, -1.797e308), high = math.min(high + margin, 1.797e308), is_log = is_log }
end

---@param axis kpar.files.Axis
---@param value number
---@return number # 0 to 1
local function fraction(axis, value) return (value / 2 - axis.low / 2) / (axis.high / 2 - axis.low / 2) end

---Multiples of 1, 2 or 5 times a power of ten.
---@param low number
---@param high number
---@param least number of the step
---@return number[]
---@return number step
local function round_values(low, high, least)
  local rough = math.max((high / 2 - low / 2) / 4, least)
  local unit = 10 ^ math.floor(math.log(rough, 10))
  local step, values = unit * (rough <= unit and 1 or rough <= 2 * unit and 2 or rough <= 5 * unit and 5 or 10), {}
  for k = math.ceil(low / step), math.floor(high / step) do values[#values + 1] = k * step end
  return values, step
end

---@param axis kpar.files.Axis
---@return { [1]: number, [2]: string }[] # each tick's fraction and text
local function ticks(axis)
  local result, low, high = {}, axis.low, axis.high
  if axis.is_log and math.floor(high) > math.ceil(low) then
    for t, power in ipairs((round_values(low, high, 1))) do
      result[t] = { fraction(axis, power), ('10<tspan dy="-6" font-size="10">%.0f</tspan>'):format(power) }
    end
    return result
  end
  if axis.is_log then low, high = 10 ^ math.max(low, -307), 10 ^ math.min(high, 308) end
  local values, step = round_values(low, high, 1e-307)
  local digits = math.max(6, math.ceil(math.log(math.max(-low, high) / step, 10)) + 1)
  for t, value in ipairs(values) do
    local text = xml.number("%." .. digits .. "g", value)
    result[t] = { fraction(axis, axis.is_log and math.log(value, 10) or value), text }
  end
  return result
end

---@param value number
---@return string
local function pixels(value) return xml.number("%.1f", value) end

---@param curve kpar.files.Curve
---@param across kpar.files.Axis
---@param up kpar.files.Axis
---@return string
local function path_of(curve, across, up)
  local steps, last_x, last_y = {}, nil, nil
  for i, value in ipairs(curve.x) do
    local x = (LEFT + WIDTH * fraction(across, value)) * 10 // 1 / 10
    local y = (TOP + HEIGHT * (1 - fraction(up, curve.y[i]))) * 10 // 1 / 10
    if x == x and (x ~= last_x or y ~= last_y) then -- h0 makes a dot of a point that stands alone
      steps[#steps + 1] = (last_x and "L%s %s" or "M%s %sh0"):format(pixels(x), pixels(y))
    end
    last_x, last_y = x == x and x or nil, y
  end
  return concat(steps)
end

---@param add fun(format: string, ...: any)
---@param across kpar.files.Axis
---@param up kpar.files.Axis
---@param options table
local function draw_frame(add, across, up, options)
  for _, tick in ipairs(ticks(across)) do
    local x = pixels(LEFT + WIDTH * tick[1])
    add('<path d="M%s %dv%d" stroke="#ddd"/><text x="%s" y="%d" text-anchor="middle">%s</text>', x, TOP, HEIGHT, x,
      TOP + HEIGHT + 20, tick[2])
  end
  for _, tick in ipairs(ticks(up)) do
    local y = TOP + HEIGHT * (1 - tick[1])
    add('<path d="M%d %sh%d" stroke="#ddd"/><text x="%d" y="%s" text-anchor="end">%s</text>', LEFT, pixels(y), WIDTH,
      LEFT - 6, pixels(y + 4), tick[2])
  end
  add('<rect x="%d" y="%d" width="%d" height="%d" fill="none" stroke="#444"/>', LEFT, TOP, WIDTH, HEIGHT)
  local function caption(name, place)
    if options[name] == nil then return end
    add('<text %s text-anchor="middle">%s</text>', place, xml.text(options[name], name))
  end
  caption("title", ('x="%d" y="%d" font-size="16"'):format(LEFT + WIDTH // 2, TOP - 14))
  caption("xlabel", ('x="%d" y="%d"'):format(LEFT + WIDTH // 2, TOP + HEIGHT + 44))
  caption("ylabel", ('transform="translate(18 %d) rotate(-90)"'):format(TOP + HEIGHT // 2))
end

---@param curves kpar.files.Curve[]
---@param options table
---@return string
local function draw(curves, options)
  local lines, rows, longest = {}, 0, nil
  local function add(format, ...) lines[#lines + 1] = format:format(...) end
  local across, up = make_axis(curves, "x", options.logx), make_axis(curves, "y", options.logy)
  draw_frame(add, across, up, options)
  for c, curve in ipairs(curves) do
    local pen = ('fill="none" stroke="%s" stroke-width="2" stroke-linecap="round" stroke-linejoin="round" ' ..
      'stroke-dasharray="%s"'):format(COLOURS[(c - 1) % #COLOURS + 1], DASHES[(c - 1) // #COLOURS % #DASHES + 1])
    add('<path class="curve" d="%s" %s/>', path_of(curve, across, up), pen)
    if curve.label then
      rows, longest = rows + 1, math.max(longest or 0, utf8.len(curve.label) or 0)
      add('<path d="M%d %dh24" %s/><text x="%d" y="%d">%s</text>', LEFT + WIDTH + 12, TOP + rows * ROW - 8, pen,
        LEFT + WIDTH + 42, TOP + rows * ROW - 4, curve.label)
    end
  end
  local width = LEFT + WIDTH + (longest and 54 + 8 * longest or 30)
  local height = TOP + math.max(HEIGHT + 56, rows * ROW + 10)
  return ('<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %d %d" ' ..
    'font-family="sans-serif" font-size="13">\n<rect width="100%%" height="100%%" fill="white"/>\n%s\n</svg>\n')
    :format(width, height, width, height, concat(lines, "\n"))
end

---@param path string
---@param curves any
---@param options any
return function(path, curves, options)
  if not path:lower():find "%.svg$" then fail("cannot save %s: a plot's name must end in .svg", path) end
  options = native.options(options, "title", "xlabel", "ylabel", "logx", "logy")
  for _, name in ipairs { "logx", "logy" } do
    if options[name] ~= nil and type(options[name]) ~= "boolean" then
      fail("%s must be true or false, not %s", name, describe(options[name]))
    end
  end
  local text = draw(read_curves(curves, options), options)
  native.replace(path, function(stream) native.put(stream, text) end)
end
