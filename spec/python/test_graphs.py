import gc
import weakref

import kparlua
import numpy as np
import pytest

RECORD = "local x = ... local g = kp.graph(function() x:assign(x + 1) end) return function(n) g:run(n) end"


def test_cells_arrive_as_numbers(lua):
    values = lua.run("local c = kp.cell(1.5) return c, c * 2, c:gt(1), { kp.cell(3, 'i64') }, c * kp.complex(0, 1)")
    assert values == (1.5, 3.0, True, [3], 1.5j) and [type(each) for each in values[1:3]] == [float, bool]


def test_a_graph_sees_what_python_writes(anywhere):
    x = np.zeros(3)
    replay = anywhere.run(RECORD, x)
    replay(2)
    x[0] = 10
    replay(1)
    assert x.tolist() == [11, 3, 3]


def test_a_graph_keeps_its_arrays(lua):
    x = np.zeros(3)
    gone = weakref.ref(x)
    graph = lua.run("local x = ... return kp.graph(function() x:assign(x + 1) end)", x)
    del x
    gc.collect()
    lua.run("collectgarbage(); (...):run(2)", graph)
    assert gone().tolist() == [2, 2, 2]
    del graph
    lua.run("collectgarbage() collectgarbage()")
    assert gone() is None


def test_python_may_be_what_is_recorded(anywhere):
    x, step = np.zeros(3), anywhere.run("return function(x) x:assign(x + 1) end")
    anywhere.run("kp.graph(...):run(3)", lambda: step(x))
    assert x.tolist() == [3, 3, 3]


def test_python_gets_no_data_while_recording(lua):
    for value in "x", "x + 1", "x:sum()":
        with pytest.raises(kparlua.Error, match="a graph cannot record"):
            lua.run(f"local x, f = ... kp.graph(function() f({value}) end)", np.zeros(3), repr)
