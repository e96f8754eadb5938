-- Runs the benchmarks' programs, and checks that they agree.
local measure = {}

---@param ... string
---@return string command
function measure.command(...)
  local words = { ... }
  for w, word in ipairs(words) do words[w] = "'" .. word:gsub("'", [['\'']]) .. "'" end
  return table.concat(words, " ")
end

---@param command string
---@return string
function measure.output(command)
  local pipe = assert(io.popen(command))
  local text = pipe:read "a"
  if not pipe:close() then error(("%s failed:\n%s"):format(command, text), 0) end
  return text
end

---@param values number[]
---@return number
function measure.median(values)
  table.sort(values)
  return values[(#values + 1) // 2]
end

-- The seconds that a call takes in this process: the median of seven rounds.
---@param calls integer in each round
---@param run function
---@param warm_ups integer? calls before the first round, by default one
---@return number
function measure.seconds(calls, run, warm_ups)
  local now, times = require("kpar").time, {}
  for _ = 1, warm_ups or 1 do run() end
  for round = 1, 7 do
    local start = now()
    for _ = 1, calls do run() end
    times[round] = (now() - start) / calls
  end
  return measure.median(times)
end

---@alias bench.Trial fun(): number, number? Gives seconds and a checksum.

-- A trial of a program that prints "name seconds checksum".
---@param command string
---@param name string
---@return bench.Trial
function measure.kernel(command, name)
  return function()
    local seconds, checksum = measure.output(command .. " " .. measure.command(name)):match "%S+ (%S+) (%S+)\n$"
    return assert(tonumber(seconds)), assert(tonumber(checksum))
  end
end

-- The trials take turns, so that a slow spell of the machine falls on all of them. Gives each one's median.
---@param what string
---@param rounds integer
---@param trials table<any, bench.Trial>
---@param tolerance number? between checksums, relative
---@return table<any, number>
function measure.in_turn(what, rounds, trials, tolerance)
  local times, medians, expected = {}, {}, nil
  for _ = 1, rounds do
    for key, trial in pairs(trials) do
      local seconds, checksum = trial()
      expected = expected or checksum
      local agrees = not checksum or math.abs(checksum - expected) <= (tolerance or 1e-9) * math.abs(expected)
      if not agrees then error(("%s: the checksums %.12g and %.12g differ"):format(what, expected, checksum), 0) end
      times[key] = times[key] or {}
      table.insert(times[key], seconds)
    end
  end
  for key, each in pairs(times) do medians[key] = measure.median(each) end
  return medians
end

-- A trial of a whole process, started with no shell. `prepare` runs before each start.
---@param command string
---@param prepare string?
---@return bench.Trial
function measure.process(command, prepare)
  return function()
    local report = measure.output(measure.command("hyperfine", "--shell=none", "--warmup=2", "--runs=11",
      "--style=none", "--export-csv=/dev/stdout", "--command-name=it", "--prepare=" .. (prepare or "true"), command)
      .. " 2>/dev/null")
    return assert(tonumber(report:match "\nit,[^,]*,[^,]*,([^,]*)"))
  end
end

return measure
