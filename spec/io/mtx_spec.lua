local kp = require "kpar"
local support = require "spec.support"
local views = require "spec.support.views"

local path = support.temp_file "a.mtx"

local function lists(A)
  return { rows = A.rows, cols = A.cols, ptr = A.ptr:totable(), col = A.col:totable(), val = A.val:totable() }
end

local function load(text)
  return lists(kp.load_mtx(support.write(path, text)))
end

-- A file's text from its kind and its lines, which end in "|".
local function mtx(kind, lines)
  return "%%MatrixMarket matrix " .. kind .. "\n" .. lines:gsub("|", "\n")
end

local function general(lines)
  return mtx("coordinate real general", lines)
end

-- Random entries as a file, and the same as CSR by way of a table of tables.
local function random_matrix(symmetry, rows, cols, count)
  local lines, sums = { ("%d %d %d"):format(rows, cols, count) }, {}
  for i = 1, rows do sums[i] = {} end
  for _ = 1, count do
    local i, value = math.random(rows), math.random() - 0.5
    local j = math.random(symmetry == "general" and cols or i)
    lines[#lines + 1] = ("%d %d %.17g"):format(i, j, value)
    sums[i][j] = (sums[i][j] or 0) + value
    if symmetry ~= "general" and i ~= j then sums[j][i] = symmetry == "symmetric" and sums[i][j] or -sums[i][j] end
  end
  local A = { rows = rows, cols = cols, ptr = { 0 }, col = {}, val = {} }
  for i, row in ipairs(sums) do
    local columns = {}
    for j in pairs(row) do columns[#columns + 1] = j end
    table.sort(columns)
    for _, j in ipairs(columns) do A.col[#A.col + 1], A.val[#A.val + 1] = j - 1, row[j] end
    A.ptr[i + 1] = #A.col
  end
  return mtx("coordinate real " .. symmetry, table.concat(lines, "|") .. "|"), A
end

describe("a Matrix Market file", function()
  before_each(function() math.randomseed(5) end)

  it("becomes sorted rows, mirrored and with duplicates summed", function()
    for _ = 1, 60 do
      local symmetry, rows = views.pick { "general", "symmetric", "skew-symmetric" }, views.pick { 1, 3, 90 }
      local cols = symmetry == "general" and views.pick { 1, 300, 1 << 16, (1 << 31) - 1 } or rows
      local text, expected = random_matrix(symmetry, rows, cols, views.pick { 0, 5, 400, 3000 })
      assert.same(expected, load(text))
    end
    local A = kp.load_mtx(path)
    assert.same({ "i64", "i32", "f64" }, { A.ptr.type, A.col.type, A.val.type })
  end)

  it("may be longer than the reader's block", function()
    local text, expected = random_matrix("general", 50, 50, 90000)
    assert.same(expected, load(text))
  end)

  it("may be a pattern, an array or the upper triangle", function()
    local ones = { rows = 2, cols = 2, ptr = { 0, 1, 2 }, col = { 1, 0 }, val = { 1, 1 } }
    assert.same(ones, load(mtx("coordinate pattern symmetric", "2 2 1|1 2|")))
    assert.same(ones, load(mtx("array integer symmetric", "2 2|0|1|0|")))
    assert.same({ -1, -2, 1, -3, 2, 3 }, load(mtx("array real skew-symmetric", "3 3|1|2|3|")).val)
    assert.same({ 1, 3, 5, 2, 4, 6 }, load(mtx("array real general", "2 3|1|2|3|4|5|6|")).val)
    assert.same({ 0 }, load(mtx("array real skew-symmetric", "0 0|")).ptr)
    assert.same({ 0 }, load(general "1 1 1|1 1 0|").val)
  end)

  it("reads the same however it was saved", function()
    local text, expected = random_matrix("symmetric", 5, 5, 9)
    for _, variant in ipairs {
      text:upper(), text:sub(1, -2), "\xef\xbb\xbf" .. text, "\n" .. text, (text:gsub("\n", "\r\n")),
      (text:gsub(" ", " \t ")), (text:gsub("\n", " \n\n%% é\n  ")), (text:gsub("\n", " %% note\n")),
      (text:gsub("\n(%d) ", "\n%1.0e+00 ")),
    } do
      assert.same(expected, load(variant))
    end
  end)

  it("has its numbers rounded as strtod rounds them", function()
    local numbers = { "9007199254740993.0", "4503599627370497.5", "+.5", "5.", "1e-400", "4.9e-324", "0e999999999999" }
    for n = #numbers + 1, 5000 do
      local format = views.pick { "%.17g", "%.18e", "%.3E", "%.22f", "%g" }
      numbers[n] = format:format((math.random() - 0.5) * 10 ^ math.random(-35, 45))
    end
    local lines, expected = {}, {}
    for n, number in ipairs(numbers) do lines[n], expected[n] = "1 " .. n .. " " .. number, tonumber(number) + 0.0 end
    assert.same(expected, load(general("1 5000 5000|" .. table.concat(lines, "|"))).val)
    assert.same({ 150, -math.huge }, load(mtx("array real general", "1 2|1.5D+02|-Inf|")).val)
  end)

  it("is refused with its name, the line and the cause", function()
    for cause, text in pairs {
      ["1: the file is empty"] = "",
      ["1: the file is compressed"] = "\x1f\x8b\8\0",
      ["1: the file is in UTF-16"] = "\xff\xfe%\0",
      ["1: lines end in CR alone"] = general("1 1 0|"):gsub("\n", "\r"),
      ["1: expected %%MatrixMarket, not '1'"] = "1 1 0\n",
      ["3: expected a number that fits f64, but the line"] = mtx("coordinate complex general", "1 1 1|1 1 2|"),
      ["1: expected coordinate or array, not 'sparse'"] = mtx("sparse real general", ""),
      ["1: an array cannot be a pattern"] = mtx("array pattern general", "1 1|"),
      ["1: the file is truncated: it ends before"] = general "",
      ["2: a matrix with symmetry must be square"] = mtx("coordinate real symmetric", "2 3 0|"),
      ["2: expected a number of rows from 0 to 2147483647, not '-1'"] = general "-1 1 0|",
      ["2: 2000000000 rows are too many"] = general "2000000000 1 0|",
      ["2: the file is truncated: its 63 bytes cannot hold 999999999999 entries"] = general "1 1 999999999999|",
      ["2: the line is longer than"] = general(("%"):rep(1 << 20)),
      ["3: the file is truncated: it ends after 1 of 2"] = general "2 2 2|1 1 1|",
      ["3: expected a row from 1 to 2, not '0'"] = general "2 2 1|0 1 1|",
      ["3: expected a column from 1 to 2, not '1.5'"] = general "2 2 1|1 1.5 1|",
      ["3: expected a column from 1 to 2, not '18446744073709551617'"] = general "2 2 1|1 18446744073709551617 1|",
      ["3: expected a number that fits f64, but the line ends"] = general "2 2 1|1 1|",
      ["3: expected a number that fits f64, not '1,5'"] = general "2 2 1|1 1 1,5|",
      ["3: expected a number that fits f64, not '1e999'"] = general "2 2 1|1 1 1e999|",
      ["3: expected a number that fits f64, not '1\\xc2\\xa0'"] = general "2 2 1|1 1 1\u{a0}|",
      ["3: expected an integer"] = mtx("coordinate integer general", "1 1 1|1 1 0.5|"),
      ["3: expected the end of the line, not '2'"] = general "2 2 1|1 1 1 2|",
      ["4: there are entries on both sides"] = mtx("coordinate real symmetric", "2 2 2|1 2 1|2 1 1|"),
      ["5: there are more entries than the 1 promised"] = general "2 2 1|1 1 1||2 2 2|",
    } do
      support.refused(function() load(text) end, path .. ":" .. cause)
    end
  end)

  it("is read from the public samples", function()
    local data = os.getenv "KPAR_TEST_DATA"
    if not data then return pending "KPAR_TEST_DATA is not set" end
    for name, facts in pairs {
      ["1138_bus"] = { 4054, 1460.0402679 }, bcsstk13 = { 83883, 3.02207399081e13 }, bcsstk03 = { 640, 796460350005 },
      gr_30_30 = { 7744, 356 }, jagmesh7 = { 7450, 7450 }, west0067 = { 294, 34.3087486 },
    } do
      local val, sum = kp.load_mtx(("%s/matrices/%s.mtx"):format(data, name)).val, 0
      for k = 0, #val - 1 do sum = sum + val[k] end
      assert.equal(facts[1], #val)
      assert.near(1, sum / facts[2], 1e-8)
    end
    local function sample(name) return lists(kp.load_mtx(("%s/mtx/%s.mtx"):format(data, name))) end
    for _, name in ipairs { "array_symmetric", "array_skew-symmetric", "coordinate_skew_symmetric_row" } do
      assert.same(sample(name .. "_general"), sample(name))
    end
    assert.same(sample "nist_ex1", sample "windows_lineendings_nist_ex1_more_freeformat")
  end)
end)
