local support = require "spec.support"

-- What a chunk, whose sixth line is `statement` inside a string, reports under --check.
local function report(statement, name, newline)
  local chunk = table.concat({ "local x = kp.view('f64', 4)", "local function run() kp.parallel_for(4,", "{ x = x },",
    "[[", "f64 a = 1;", statement, "]]) end", "collectgarbage() run()" }, newline or "\n")
  return (support.kparlua { "--check", "-e", ("print(pcall(load(%q, %q)))"):format(chunk, name) })
end

describe("an error in a chunk that was loaded from memory", function()
  it("has its own line", function()
    for _, newline in ipairs { "\n", "\r\n" } do
      support.contains(report("x(i) = nowhere;", nil, newline), '"]:6: ', "nowhere")
    end
    support.contains(report "x(i + 9) = a;", '"]:6: in the kernel at')
    assert.equal(2, select(2, report "x(0) = i;":gsub('writes x%(0%), at [^\n]*"%]:6\n', "")))
  end)

  it("has its own line at the top level of -e and of an input to the REPL", function()
    local chunk = "local x = kp.view('f64', 4) kp.parallel_for(4, { x = x }, [[\nf64 a = 1;\nx(i) = nowhere;\n]])\n"
    support.contains(support.kparlua { "-e", "print 'first'", "-e", chunk }, "(command line):3: ", "nowhere")
    support.contains(support.kparlua({ "-i" }, { stdin = "print 'first'\n" .. chunk }), "stdin:3: ", "nowhere")
  end)

  it("has its statement's line and its line in the string, if a name has replaced the chunk's text", function()
    for _, name in ipairs { "=physics", "@physics" } do
      support.contains(report("x(0) = i;", name), "physics:2: line 2 of the string: ",
        "writes x(0), at physics:2, line 2 of the string\n")
    end
  end)
end)
