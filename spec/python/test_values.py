import collections
import fractions
import gc
import math
import pathlib
import pickle
import random
import weakref

import kparlua
import numpy as np
import pytest

ECHO = "return ..."


def random_value(draw, depth):
    kind = draw.randrange(8 if depth else 6)
    if kind < 6:
        scalars = draw.randint(-(2**63), 2**63 - 1), draw.gauss(0, 1e9), draw.random() < 0.5, complex(draw.random(), -1)
        return (*scalars, "é\0" * draw.randrange(3), b"\xff" + draw.randbytes(3))[kind]
    items = [random_value(draw, depth - 1) for _ in range(draw.randrange(1, 5))]
    return items if kind == 6 else {draw.choice([f"k{i}", -i, i + 0.5]): item for i, item in enumerate(items)}


def same(a, b):
    if isinstance(a, dict):
        return a.keys() == b.keys() and all(same(a[key], b[key]) for key in a)
    return len(a) == len(b) and all(map(same, a, b)) if isinstance(a, list) else type(a) is type(b) and a == b


def test_random_values_come_back(lua):
    draw = random.Random(1)
    for _ in range(300):
        value = random_value(draw, 4)
        assert same(value, lua.run(ECHO, value))


def test_results(lua):
    assert lua.run("local _ = kp.view") is None
    assert lua.run("return nil, 1, nil") == (None, 1, None)
    assert lua.run("return select('#', ...), math.type((...))", 1.0, None, None) == (3, "float")
    assert lua.run("return {}, {1, nil, 3}, {[0] = 1, 2}") == ([], {1: 1, 3: 3}, {0: 1, 1: 2})
    assert lua.run(ECHO, *range(5000)) == tuple(range(5000))
    assert math.isnan(lua.run(ECHO, math.nan)) and math.copysign(1, lua.run(ECHO, -0.0)) == -1


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (np.float32(0.5), 0.5),
        (np.longdouble(2), 2.0),
        (np.uint64(2**63 - 1), 2**63 - 1),
        (np.bool_(True), True),
        (np.complex64(1j), 1j),
        (np.str_("a"), "a"),
        (fractions.Fraction(1, 4), 0.25),
        (b"text", "text"),
        (bytearray(b"\xfe"), b"\xfe"),
        ("\udcfe", b"\xfe"),
        (pathlib.Path("a/b"), "a/b"),
        ((1, range(2)), [1, [0, 1]]),
        (collections.ChainMap({"a": 1, "b": None}), {"a": 1}),
    ],
)
def test_other_types(lua, given, expected):
    assert same(expected, lua.run(ECHO, given))


@pytest.mark.parametrize(
    ("given", "kind", "words"),
    [
        (2**63, OverflowError, "64 bits"),
        ([{"a": -(2**63) - 1}], OverflowError, "64 bits"),
        (np.uint64(2**63), OverflowError, "64 bits"),
        ([1, None], ValueError, "item 1 of a list is None"),
        ({None: 1}, TypeError, "key None"),
        ({(1, 2): 1}, TypeError, r"key \(1, 2\)"),
        ({math.nan: 1}, kparlua.Error, "NaN"),
        ({"a": 1, b"a": 2}, kparlua.Error, "two keys"),
        ({1}, TypeError, "type set"),
        (np.timedelta64(1, "s"), TypeError, "timedelta64"),
    ],
)
def test_what_lua_cannot_hold(lua, given, kind, words):
    with pytest.raises(kind, match=words):
        lua.run(ECHO, given)
    assert lua.run(ECHO, 1) == 1


@pytest.mark.parametrize(("table", "words"), [("{[{}] = 1}", "as a key"), ("{[true] = 1, 2}", "two keys")])
def test_what_python_cannot_hold(lua, table, words):
    with pytest.raises(kparlua.Error, match=words):
        lua.run("return " + table)


def test_cycles_and_sharing(lua):
    ring = {"items": []}
    ring["items"] += [ring, ring]
    back, items, is_ring = lua.run("local a, b = ... return a, b, a.items == b and b[2] == a", ring, ring["items"])
    assert is_ring and back["items"] is items and items[0] is items[1] is back is not ring


def test_any_depth(lua):
    nest = [7]
    for _ in range(100_000):
        nest = [nest]
    nest = lua.run(ECHO, nest)
    for _ in range(100_000):
        (nest,) = nest
    assert nest == [7]


def test_globals(lua):
    lua["a"] = [1, 2]
    lua.run("b, a = #a, nil")
    assert (lua["a"], lua["b"]) == (None, 2)
    with pytest.raises(TypeError):
        _ = "a" in lua


def test_functions_keep_their_runtime():
    add = kparlua.Runtime().run("local n = 0 return function(k) n = n + k return n end")
    gc.collect()
    assert isinstance(add, kparlua.Function) and (add(2), add(3)) == (2, 5)


def test_other_values_are_kept_for_lua(lua):
    kernel, counter = lua.run(
        "return kp.kernel { 'acc += i;' }, setmetatable({}, { __call = function() return 4 end })"
    )
    assert (repr(kernel), callable(kernel), counter()) == ("<Lua kpar.kernel>", False, 4)
    assert lua.run("return kp.parallel_reduce(5, {}, ...)", kernel) == 10
    other = kparlua.Runtime()
    assert other.run("return (...)()", counter) == 4
    with pytest.raises(kparlua.Error, match="another runtime"):
        other.run("", kernel)


def test_dropped_objects_are_collected(lua):
    held = lua.run("weak = setmetatable({}, { __mode = 'v' }) weak[1] = function() return weak end return weak[1]")
    assert lua.run("collectgarbage() return #weak") == 1
    del held
    assert lua.run("collectgarbage() return #weak") == 0


def test_callbacks(lua):
    assert lua.run("local f = ... local q, r = f(7, 2) return q, r, type(f), f", divmod) == (3, 1, "function", divmod)
    assert lua.run("return coroutine.wrap(...)(function(x) return x + 1 end)", lambda f: f(1) * 2) == 4


def test_endless_recursion_is_an_error(lua):
    again = lua.run("return function(f) return f(f) end")
    with pytest.raises(kparlua.Error, match="overflow|Recursion"):
        again(lambda f: again(f))
    assert lua.run(ECHO, 1) == 1


def test_callbacks_are_dropped(lua):
    def callback():
        pass

    gone = weakref.ref(callback)
    lua["f"] = callback
    del callback
    lua.run("collectgarbage()")
    assert gone()
    lua.run("f = nil collectgarbage()")
    assert not gone()


def test_a_cycle_through_lua_is_collected():
    lua, array = kparlua.Runtime(), np.zeros(3)
    gone = weakref.ref(array)
    lua["kept"] = [array, lambda lua=lua: lua]
    del lua, array
    gc.collect()
    assert gone() is None


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("\n\nerror 'boom'", 3, "boom"),
        ("\r\nx = = 1", 2, "unexpected symbol"),
        ("local a = 'x:9: '\nerror({})", 2, "table: 0x"),
        ("\nerror('\\255', 0)", 2, r"\\xff"),
        ("\nkp.view('f65', 1)", 2, "f65"),
        ("\nkp.parallel_for(3, {}, [[\n  int a = 0;\n  a += b;\n]])", 4, "'b' undeclared|undeclared identifier 'b'"),
        ("\nio.write({})", 2, "bad argument #1 to 'write'"),
        ("local function f() return 1 + f() end\nf()", 1, "stack overflow"),
    ],
)
def test_errors_name_the_line(lua, text, line, words):
    with pytest.raises(kparlua.Error, match=words) as caught:
        lua.run(text)
    assert caught.value.line == pickle.loads(pickle.dumps(caught.value)).line == line


def test_errors_of_callbacks(lua):
    with pytest.raises(kparlua.Error, match=":2: ZeroDivisionError") as caught:
        lua.run("local f = ...\nlocal q = f(1, 0)", divmod)
    assert isinstance(caught.value.__cause__, ZeroDivisionError) and "local q = f(1, 0)" in caught.value.traceback
    with pytest.raises(kparlua.Error, match="other") as caught:
        lua.run("assert(not pcall(..., 1, 0)) error 'other'", divmod)
    assert caught.value.__cause__ is None


def test_exit_is_pythons(lua):
    with pytest.raises(SystemExit) as caught:
        lua.run("pcall(os.exit, 3) went_on = true")
    assert (caught.value.code, lua["went_on"]) == (3, None)


def test_output_goes_to_pythons_streams(lua, capsys, tmp_path):
    lua.run("print(1, nil, 2.0, '\\255') io.write('a', 2.0) io.stdout:write 'b' io.stderr:write 'c'")
    lua.run("io.output((...)) io.write 'd' io.close()", tmp_path / "file")
    assert capsys.readouterr() == ("1\tnil\t2.0\t\ufffd\na2b", "c") and (tmp_path / "file").read_text() == "d"


def test_files(lua, tmp_path):
    folder = tmp_path / "a;b?"
    folder.mkdir()
    (folder / "helper.lua").write_text("return 40")
    script = folder / "main.lua"
    script.write_bytes(b"\xef\xbb\xbf#!/usr/bin/env kparlua\r\nreturn require 'helper' + ..., arg[0]\r\n")
    assert lua.run_file(script, 2) == (42, str(script))
    with pytest.raises(kparlua.Error, match="main.lua:2: ") as caught:
        lua.run_file(script, {})
    assert caught.value.line == 2
    with pytest.raises(kparlua.Error, match="cannot open .*missing.lua"):
        lua.run_file(folder / "missing.lua")
    with pytest.raises(TypeError, match="run_file"):
        lua.run(script)


def test_settings():
    assert kparlua.Runtime(space="serial", tune=False, pack=None).run("return kp.space()") == "serial"
    with pytest.raises(kparlua.Error, match="unknown setting 'spice'"):
        kparlua.Runtime(spice="serial")


def test_closing(lua, capsys):
    function = lua.run("last = setmetatable({}, { __gc = function() print 'bye' end }) return print")
    with pytest.raises(kparlua.Error, match="cannot be closed"):
        lua.run("(...)()", lua.close)
    lua.close()
    assert capsys.readouterr().out == "bye\n"
    with pytest.raises(kparlua.Error, match="closed"):
        function()
