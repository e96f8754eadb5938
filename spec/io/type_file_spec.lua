local kp = require "kpar"
local support = require "spec.support"
local complex = kp.complex

describe("an npy file", function()
  it("holds bool, complex numbers and f16, as NumPy lays them out", function()
    for type, case in pairs {
      bool = { true, "'|b1'", "\1" }, f16 = { 1.5, "'<f2'", "\0\x3e" },
      c64 = { complex(1, 2), "'<c8'", string.pack("<ff", 1, 2) },
      c128 = { complex(1, 2), "'<c16'", string.pack("<dd", 1, 2) },
    } do
      local path, value = support.temp_file "a.npy", case[1]
      kp.from(type, { value }):save(path)
      assert.equal(case[3], support.contains(support.read(path), case[2]):sub(-#case[3]))
      local back = kp.load(path)
      assert.same(type == "bool" and { "u8", 1 } or { type, value }, { back.type, back[0] })
    end
  end)

  it("has each part of a big-endian complex number swapped", function()
    local path = support.temp_file "a.npy"
    kp.view("c64", 1):save(path)
    support.write(path, support.read(path):gsub("<c8", ">c8"):sub(1, -9) .. string.pack(">ff", 1, 2))
    assert.equal(complex(1, 2), kp.load(path)[0])
  end)

  it("cannot hold bf16", function()
    support.refused(function() kp.view("bf16", 1):save(support.temp_file "a.npy") end, "NumPy has no bf16")
  end)
end)

describe("a complex Matrix Market file", function()
  local function load(kind, lines)
    return kp.load_mtx(support.temp_file("a.mtx", "%%MatrixMarket matrix " .. kind .. "\n" .. lines:gsub("|", "\n")))
  end

  it("is mirrored as its symmetry says, with duplicates summed", function()
    for symmetry, mirror in pairs {
      symmetric = complex(1, 3), hermitian = complex(1, -3), ["skew-symmetric"] = complex(-1, -3),
    } do
      local matrix = load("coordinate complex " .. symmetry, "2 2 3|2 2 5 0|2 1 1 2.5|2 1 0 0.5|")
      assert.same({ 2, 2, { 0, 1, 3 }, { 1, 0, 1 }, { mirror, complex(1, 3), complex(5, 0) } },
        { matrix.rows, matrix.cols, matrix.ptr:totable(), matrix.col:totable(), matrix.val:totable() })
    end
  end)

  it("loses only whole zeros of an array", function()
    assert.same({ complex(0, 1), complex(2, 0) }, load("array complex general", "1 3|0 1|0 0|2 0|").val:totable())
    assert.same({}, load("coordinate complex general", "1 1 0|").val:totable())
  end)
end)
