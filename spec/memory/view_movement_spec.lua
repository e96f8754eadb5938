local kp = require "kpar"
local views = require "spec.support.views"

local device = (os.getenv "KPAR_SPACE" or ""):match "^cuda.*" or "cudasim"
local usable = table.concat(kp.spaces(), " "):find(device:match "%a+")

local function moved(action)
  local before = kp.stats().bytes_moved
  action()
  return kp.stats().bytes_moved - before
end

-- 100 elements of 8 bytes that only the device has.
local function on_device(value)
  return kp.view("f64", 100):to(device):fill(value)
end

describe("data", function()
  if not usable then return pending("moves, given the space " .. device, function() end) end

  it("moves once, and reading leaves both copies valid", function()
    local v = kp.view("f64", 100):fill(1)
    assert.equal(800, moved(function() v:to(device):to(device) end))
    assert.equal(0, moved(function() assert.equal(1, v[3]); v:to(device) end))
    assert.equal(800, moved(function() v[3] = 2; v:to(device) end))
  end)

  it("does not move if it was never written", function()
    local v = kp.view("f64", 100)
    assert.equal(0, moved(function() v:to(device):sub { 1, 100 }:fill(5) end))
    assert.equal(800, moved(function() assert.same({ 0, 5 }, { v[0], v[1] }) end))
  end)

  it("stays on the device through fill, clone and deep_copy", function()
    local copy = kp.view("f64", 100)
    assert.equal(0, moved(function()
      local v = on_device(3)
      v:sub { 0, 1 }:fill(4)
      kp.deep_copy(v:sub { 1, 100 }, v:sub { 0, 99 })
      kp.deep_copy(copy, v:clone())
    end))
    assert.same({ 4, 4, 3 }, copy:sub { 0, 3 }:totable())
  end)

  it("stays there though it has gaps, if that is the current space", function()
    local space = kp.space()
    finally(function() kp.set_space(space) end)
    kp.set_space(device)
    local v, column = kp.from("i64", { { 1, 2, 3 }, { 4, 5, 6 }, { 7, 8, 9 } }):to(device), nil
    assert.equal(0, moved(function()
      kp.deep_copy(v:sub({ 1, 3 }, 0), v:sub({ 0, 2 }, 0))
      column = v:sub(kp.all, 1):clone()
      v:sub(kp.all, 1):fill(-1)
    end))
    assert.error_matches(function() kp.deep_copy(v:sub(kp.all, 0), v:sub({ 0, 1 }, 1)) end, "the same type and shape")
    assert.same({ { { 1, -1, 3 }, { 1, -1, 6 }, { 4, -1, 9 } }, { 2, 5, 8 } }, { v:totable(), column:totable() })
  end)

  it("is not fetched to be overwritten", function()
    local left = kp.view("f64", { 10, 10 }, { layout = "left" }):fill(2)
    local v = on_device(1)
    assert.equal(0, moved(function() kp.deep_copy(v:reshape { 10, 10 }, left); assert.equal(2, v[99]) end))
  end)

  it("moves no more than the block that is copied", function()
    local v, host = on_device(1), kp.view("f64", 100):fill(2)
    assert.equal(80, moved(function() kp.deep_copy(v:sub { 0, 10 }, host:sub { 0, 10 }) end))
    assert.equal(80, moved(function() kp.deep_copy(host:sub { 0, 10 }, v:sub { 5, 15 }) end))
    assert.same({ 2, 1, 2 }, { host[4], host[5], host[10] })
  end)

  it("is the same after any moves as after none", function()
    math.randomseed(7)
    local plain, moving = {}, {}
    for n = 1, 3 do
      plain[n] = views.random("i32", { 4, 4 })
      moving[n] = plain[n]:clone()
    end
    local cuts = { { kp.all, kp.all }, { { 0, 2 }, kp.all }, { kp.all, { 1, 3 } }, { { 2, 2 }, kp.all } }
    for step = 1, 1000 do
      local a, b, cut, action = math.random(3), math.random(3), views.pick(cuts), math.random(4)
      for _, set in ipairs { plain, moving } do
        local part = set[a]:sub(table.unpack(cut))
        if action == 1 then part:fill(step) end
        if action == 2 then kp.deep_copy(part, set[b]:sub(table.unpack(cut))) end
        if action == 3 then set[a] = set[b]:clone() end
        if action == 4 then set[a]:set(a, b, step) end
      end
      views.pick(moving):to(device)
      if step % 5 == 0 then assert.same(plain[a]:totable(), moving[a]:totable()) end
    end
  end)
end)
