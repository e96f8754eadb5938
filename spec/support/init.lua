-- What most specs need: child processes, temporary files and a check of error messages.
--   local support = require "spec.support"
local luassert = require "luassert"
local lfs = require "lfs"

local support = {}

-- Absolute paths of the checkout, of the kparlua that runs the specs, and of the folder that it was built in.
support.root = lfs.currentdir()
support.kparlua_path = assert(lfs.symlinkattributes("/proc/self/exe", "target"))
support.build = support.kparlua_path:match "(.*)/"

-- One word for the shell, whatever it holds.
function support.quote(word)
  return "'" .. tostring(word):gsub("'", [['\'']]) .. "'"
end

function support.read(path)
  local file <close> = assert(io.open(path, "rb"))
  return file:read "a"
end

-- Whether this is `./dev sanitize`, whose libraries do not load into other programs.
support.sanitized = support.read(support.kparlua_path):find("__asan_init", 1, true) ~= nil

-- Returns the path.
function support.write(path, content)
  local file <close> = assert(io.open(path, "wb"))
  assert(file:write(content))
  return path
end

function support.exists(path)
  return lfs.symlinkattributes(path) ~= nil
end

-- The sorted names in a folder.
function support.list(folder)
  local names = {}
  for name in lfs.dir(folder) do
    if name ~= "." and name ~= ".." then names[#names + 1] = name end
  end
  table.sort(names)
  return names
end

-- Holds every temporary folder, and goes when the Lua state closes.
local scratch = setmetatable({ count = 0 }, {
  __gc = function(self)
    if self.path then os.execute(("chmod -R u+rwx %s; rm -rf %s"):format(self.quoted, self.quoted)) end
  end,
})

-- A new, empty folder that only this user can write.
function support.temp_dir()
  if not scratch.path then
    local mktemp <close> = assert(io.popen "mktemp -d -t kparlua-spec.XXXXXX")
    scratch.path = assert(mktemp:read "l")
    scratch.quoted = support.quote(scratch.path)
  end
  scratch.count = scratch.count + 1
  local path = scratch.path .. "/" .. scratch.count
  assert(os.execute("mkdir -m 700 " .. support.quote(path)))
  return path
end

-- The path of `name` in a new folder. The file is made if there is content.
function support.temp_file(name, content)
  local path = support.temp_dir() .. "/" .. name
  return content and support.write(path, content) or path
end

-- The shell's line for a command. See `run` for the options.
function support.command_line(words, options)
  local unset, set, quoted = {}, {}, {}
  for name, value in pairs(options.env or {}) do
    table.insert(value and set or unset, value and support.quote(name .. "=" .. value) or "-u " .. support.quote(name))
  end
  for w, word in ipairs(words) do quoted[w] = support.quote(word) end
  local limit = options.timeout == false and "" or "timeout -k 5 " .. (options.timeout or 120)
  return ("cd %s && exec %s env %s %s %s"):format(support.quote(options.cwd or "."), limit, table.concat(unset, " "),
    table.concat(set, " "), table.concat(quoted, " "))
end

-- Runs a list of words as a command. Returns its output, errors included, and its status (128 + n after signal n).
-- Options: `env` (a table; false unsets), `cwd`, `stdin` (text), `stderr` (a file to take the errors) and `timeout`
-- (seconds, default 120, after which the status is 124; false for none).
function support.run(words, options)
  options = options or {}
  local line = support.command_line(words, options)
  local input = options.stdin and support.temp_file("stdin", options.stdin) or "/dev/null"
  local errors = options.stderr and support.quote(options.stderr) or "&1"
  local child = assert(io.popen(("%s <%s 2>%s"):format(line, support.quote(input), errors)))
  local output = child:read "a"
  local _, how, code = child:close()
  return output, how == "signal" and 128 + code or code
end

-- The same for kparlua with these arguments.
function support.kparlua(arguments, options)
  return support.run({ support.kparlua_path, table.unpack(arguments) }, options)
end

-- Takes the results of `run`, asserts that the command succeeded, and returns its output.
function support.succeeded(output, status)
  luassert.equal(0, status, output)
  return output
end

-- Asserts that the text holds each of the plain strings, and returns it.
function support.contains(text, ...)
  for _, words in ipairs { ... } do luassert.matches(words, text, 1, true) end
  return text
end

-- Asserts that `action` raises an error that holds each of the plain strings, and returns the message.
function support.refused(action, ...)
  local succeeded, message = pcall(action)
  luassert.is_false(succeeded, "expected an error with: " .. table.concat({ ... }, ", "))
  return support.contains(tostring(message), ...)
end

return support
