-- Runs the samples of the README and the manual. Each page's samples run in order, in a folder of their own.
local support = require "spec.support"
local mpi = require "spec.support.mpi"

local function samples_of(page)
  local samples, open, number = {}, nil, 0
  for line in io.lines(page) do
    number = number + 1
    local language = line:match "^%s*```(%S*)"
    if open and language then
      open = nil
    elseif open then
      open.code = open.code .. line .. "\n"
    elseif language then
      open = { language = language, line = number, code = "" }
      samples[#samples + 1] = open
    end
  end
  assert(not open, page .. " has a sample without an end")
  return samples
end

-- A sample's `-->` comments are lines that it prints, in order; "..." in one stands for any text.
local function check_output(code, output)
  local position = 1
  for line in code:gmatch "%-%-> ?([^\n]*)" do
    for part in (line .. "..."):gmatch "(.-)%.%.%." do
      local _, last = output:find(part:gsub("%p", "%%%0"):gsub("%s+", "%%s+") .. "", position)
      position = assert(last, ("expected %q in:\n%s"):format(line, output)) + 1
    end
  end
end

-- Samples take `kp` as given, as the REPL does. One that uses MPI runs on two ranks.
local function run_lua(sample, folder)
  local words = { support.kparlua_path, "-l", "kp=kpar", support.write(folder .. "/sample.lua", sample.code) }
  local output, status
  if sample.code:find "kpar%.mpi" then
    output, status = mpi.run(2, { "-wdir", folder, table.unpack(words) })
  else
    output, status = support.run(words, { cwd = folder })
  end
  assert.are.equal(0, status, output)
  check_output(sample.code, output)
end

-- Runs the commands that name a program of scripts/ or a sample that the page has saved. Those that build, install or
-- measure have checks of their own, so here they are only parsed.
local function run_shell(sample, folder)
  assert.are.same({ "", 0 }, { support.run({ "bash", "-n" }, { stdin = sample.code }) })
  for line in sample.code:gmatch "[^\n]+" do
    local file = line:match "(%S+%.lua)"
    if file and file:find "^scripts/" then assert.is_true(support.exists(file), file) end
    local is_run = line:find "^%./dev run " or line:find "^kparlua " or line:find "^mpirun "
    if is_run and file and support.exists(folder .. "/" .. file) and not file:find "bench/" then
      local command = line:gsub("^%./dev run", "kparlua"):gsub("build/kparlua", "kparlua")
      local output, status = support.run({ "bash", "-c", command }, { cwd = folder,
        env = mpi.env { PATH = support.build .. ":" .. os.getenv "PATH", OMPI_MCA_rmaps_base_oversubscribe = "1" } })
      assert.are.equal(0, status, line .. "\n" .. output)
    end
  end
end

local pages = { "README.md" }
for _, name in ipairs(support.list "docs") do pages[#pages + 1] = name:find "%.md$" and "docs/" .. name or nil end

for _, page in ipairs(pages) do
  describe(page, function()
    local folder = support.temp_dir()
    require "lfs".link(support.root .. "/scripts", folder .. "/scripts", true)
    for _, sample in ipairs(samples_of(page)) do
      local run = ({ lua = run_lua, sh = run_shell })[sample.language]
      if run then
        it(("has a working sample at line %d"):format(sample.line), function()
          local name = sample.code:match "^%-%- ([%w_]+%.lua)\n" -- a first line that names a file saves it
          if name then support.write(folder .. "/" .. name, sample.code) end
          run(sample, folder)
        end)
      end
    end

    it("links only to files that exist", function()
      local prose = support.read(page):gsub("```.-```", ""):gsub("`[^`\n]*`", "")
      for target in prose:gmatch "%]%(([^)#:]+)[)#]" do
        assert.is_true(support.exists(page:gsub("[^/]*$", "", 1) .. target), target)
      end
    end)
  end)
end
