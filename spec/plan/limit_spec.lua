-- The limits of docs/limits.md, but for those in the specs of views, policies, scratch and Matrix Market.
local kp = require "kpar"
local support = require "spec.support"

local refused = support.refused

local function list(count, make)
  local items = {}
  for n = 1, count do items[n] = type(make) == "string" and make:gsub("@", n) or make(n) end
  return items
end

local function joined(count, text, separator) return table.concat(list(count, text), separator) end

local function named(count, make)
  local values = {}
  for n = 1, count do values["v" .. n] = make(n) end
  return values
end

local function source(body, arguments, policy) return kp.source(policy or 1, arguments or {}, body) end

-- A folder of headers h1.h to hN.h.
local function headers(count, content)
  local folder = support.temp_dir()
  for n = 1, count do support.write(("%s/h%d.h"):format(folder, n), content(n)) end
  return { folder }
end

describe("a limit", function()
  -- Each has the most that passes, a function that uses so many, and words of the refusal.
  for what, case in pairs {
    depth = { 64, function(n)
      local body = ";"
      for _ = 2, n do body = kp.when "1" { body } end
      source { body }
    end, "64 blocks deep" },
    statements = { 19999, function(n) source(list(n, ";")) end, "20000 statements" },
    lists = { 1000, function(n)
      local body = { ";" }
      for _ = 1, n do body = { body } end
      source(body)
    end, "nested 1000 deep" },
    ["a name"] = { 128, function(n) kp.let(("v"):rep(n), 1) end, "128 characters" },
    brackets = { 200, function(n) source(("{"):rep(n) .. ("}"):rep(n)) end, "200 deep" },
    macros = { 200, function(n)
      source { header = table.concat(list(n, function(m) return ("#define M%d M%d\n"):format(m, m + 1) end)), "M1;" }
    end, "macros may nest at most 200 deep" },
    parameters = { 256, function(n) source { header = ("#define F(%s)"):format(joined(n, "p@", ",")) } end,
      "256 parameters" },
    ["a size"] = { 256, function(n) source({ kp.scratch("s", "u8", ("+ "):rep(n - 1) .. "1") }, {}, kp.team { 1 }) end,
      "256 tokens" },
    ["header strings"] = { 1000, function(n) source { header = list(n, "") } end, "at most 1000 items" },
    tags = { 1000, function(n) kp.kernel { tags = named(n, function() return ";" end) } end, "1000 tags" },
    ["included files"] = { 1000, function(n)
      source { include = headers(n, function() return "" end), header = joined(n, '#include "h@.h"\n') }
    end, "1000 files" },
    ["nested includes"] = { 64, function(n)
      local function next_one(h) return h < n and ('#include "h%d.h"'):format(h + 1) or "" end
      source { include = headers(n, next_one), header = '#include "h1.h"' }
    end, "64 deep" },
    ["header bytes"] = { 16, function(n) source { header = list(n, (" "):rep(1 << 20)) } end, "16777216 bytes" },
    arguments = { 1024, function(n) source(";", named(n, math.abs)) end, "1024 arguments" },
    ["arguments used"] = { 501, function(n) source(joined(n, "v@;"), named(n, math.abs)) end, "the most is 504" },
    variables = { 1024, function(n) source(list(n, function(v) return kp.var("v" .. v, "i8", 0) end)) end,
      "at most 1024" },
    reducers = { 32, function(n) source { reduce = list(n, function(r) return kp.sum("v" .. r) end) } end,
      "32 reducers" },
    fields = { 32, function(n)
      local reducer = list(n, function(f) return { "v" .. f, "i8", "0" } end)
      reducer.join = ";"
      kp.reducer(reducer)
    end, "32" },
    results = { 64, function(n)
      local function wide(count, stem)
        local reducer = list(count, function(f) return { stem .. f, "i8", "0" } end)
        reducer.join = ";"
        return kp.reducer(reducer)
      end
      source { reduce = { wide(30, "a"), wide(30, "b"), wide(n - 60, "c") } }
    end, "64 results" },
    ["an array reducer"] = { 4096, function(n) source { reduce = kp.sum("v", "f64", n) } end, "32768 bytes" },
    ["an inner one"] = { 64, function(n) source { kp.seq("k", 2) { reduce = kp.sum("v", "f64", n) } } end,
      "512 bytes" },
    ["a private"] = { 4096, function(n) source({ kp.private("p", "f64", n) }, {}, kp.team { 1 }) end, "32768 bytes" },
    iterations = { 1 << 62, function(n) source(";", {}, n) end, "2^62" },
  } do
    local most, use, words = table.unpack(case)
    it(("on %s is %d"):format(what, most), function()
      use(most)
      refused(function() use(most + 1) end, words)
    end)
  end

  it("on a file's header, a picture or a table holds before any memory is touched", function()
    local function load(bytes) return function() kp.load(support.temp_file("a.npy", "\x93NUMPY\2\0" .. bytes)) end end
    refused(load "\255\255\255\255", "the limit is 65536")
    refused(load(string.pack("<s4", "{'descr': '<f8', 'fortran_order': False, 'shape': (1000000000000,)}")),
      "truncated")
    refused(function() kp.view("u8", { 1, 1000001 }):save(support.temp_file "a.png") end, "pixels a side")
    refused(function() kp.view("u8", 1 << 31):totable() end, "2147483647")
  end)

  it("on strings is 4 MiB", function()
    source((" "):rep((4 << 20) - 1000))
    refused(function() source((" "):rep(4 << 20)) end, "4194304 bytes")
  end)

  it("on tokens counts a macro for each string that uses it", function()
    local body = list(100, "M;")
    body.header = "#define M " .. ("+1"):rep(5000)
    source(body)
    table.move(list(150, "M;"), 1, 150, 101, body)
    refused(function() source(body) end, "2000000 tokens")
  end)

  it("on variants unloads the oldest, which then comes from the disk", function()
    local kernel, policy = kp.kernel "acc += N;", kp.range { 1, space = "serial" }
    local function loads(n)
      local before = kp.stats()
      assert.equal(n, kp.parallel_reduce(policy, { N = kp.const(n) }, kernel))
      return kp.stats().compiles + kp.stats().disk_hits - before.compiles - before.disk_hits
    end
    for n = 1, 65 do assert.equal(1, loads(n)) end
    assert.same({ 0, 1 }, { loads(2), loads(1) })
  end)
end)

describe("an included file", function()
  local function twice(content)
    return kp.parallel_reduce(1, {}, { include = headers(1, function() return content end), header = '#include "h1.h"',
      "acc += TWICE(2);" })
  end

  it("may end its lines in any way, but not be UTF-16", function()
    local text = "// twice\n#define TWICE(v) \\\n  (2 * (v))\n"
    for _, ending in ipairs { "\r\n", "\r" } do assert.equal(4, twice((text:gsub("\n", ending)))) end
    refused(function() twice("\xff\xfe" .. text:gsub(".", "%0\0")) end, "h1.h", "UTF-16")
  end)
end)

describe("headers that share their includes", function()
  local function layers(guard)
    return headers(40, function(n)
      return guard:format(joined(n - 1, '#include "h@.h"\n') .. ("enum { E%d = %d };"):format(n, n)):gsub("@", n)
    end)
  end

  it("are pasted once if they are guarded", function()
    for _, guard in ipairs { "#pragma once\n%s", "// h\n#ifndef H@\n#define H@\n%s\n#endif // H\n" } do
      local body = { include = layers(guard), header = '#include "h40.h"', "acc += E1 + E40;" }
      assert.equal(41, kp.parallel_reduce(1, {}, body))
    end
  end)

  it("are refused if they are not", function()
    refused(function() source { include = layers "%s", header = '#include "h40.h"' } end, "16777216 bytes")
  end)

  it("are pasted again after an #if, or where the guard leaves something out", function()
    local include = headers(2, function(n)
      local again = n == 2 and "#else\nenum { AGAIN = 2 };\n" or ""
      return ("#ifndef H%d\n#define H%d\nenum { E%d = 1 };\n%s#endif\n"):format(n, n, n, again)
    end)
    local header = '#if 0\n#include "h1.h"\n#endif\n#include "h1.h"\n#include "h2.h"\n#include "h2.h"'
    assert.equal(4, kp.parallel_reduce(1, {}, { include = include, header = header, "acc += E1 + E2 + AGAIN;" }))
  end)
end)
