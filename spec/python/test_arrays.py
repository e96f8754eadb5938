import array
import gc
import pathlib
import random
import subprocess
import weakref

import kparlua
import numpy as np
import pytest
import scipy.sparse

ECHO = "return ..."
ALIAS = "return (...):transpose():transpose()"
ADD = "local x = ... kp.parallel_for(#x, { x = x }, 'x(i) += 1;')"
TYPES = {"i1": "i8", "u2": "u16", "i4": "i32", "i8": "i64", "u8": "u64", "f2": "f16", "f4": "f32", "f8": "f64"}
TYPES |= {"c8": "c64", "c16": "c128", "?": "bool"}


class Old:
    """A producer from before DLPack 1."""

    def __init__(self, data):
        self.data = data

    def __dlpack__(self, stream=None):
        return self.data.__dlpack__()


@pytest.mark.parametrize("dtype", TYPES)
def test_types(lua, dtype):
    x = np.arange(3).astype(dtype)
    name, items, clone = lua.run("local x = ... return x.type, x:totable(), x:clone()", x)
    assert (name, items, clone.tolist(), clone.dtype.type) == (TYPES[dtype], x.tolist(), x.tolist(), x.dtype.type)


def test_random_strides_are_shared(lua):
    draw = random.Random(2)
    for _ in range(200):
        rank = draw.randint(1, 4)
        whole = np.arange(5.0**rank).reshape((5,) * rank)
        expected = whole.copy()
        cut = tuple(slice(draw.randrange(5), None, draw.choice([-2, -1, 1, 3])) for _ in range(rank))
        order = draw.sample(range(rank), rank)
        x = whole[cut].transpose(order)
        assert lua.run("return (...):totable()", x) == x.tolist()
        back = lua.run(ALIAS, x)
        assert back is not x and back.ctypes.data == x.ctypes.data and np.array_equal(back, x)
        lua.run("(...):fill(-1)", x)
        expected[cut] = -1
        assert np.array_equal(whole, expected)


def test_a_reversed_array_in_a_launch(anywhere):
    x = np.zeros(6)
    anywhere.run("local x = ... kp.parallel_for(#x, { x = x }, 'x(i) = i + 1;')", x[::-2])
    assert x.tolist() == [0, 3, 0, 2, 0, 1]


def test_each_call_syncs(anywhere):
    given, made = np.zeros(2), anywhere.run("made = kp.view('f64', 2) return made")
    anywhere["given"] = given
    step = f"local function add(...) {ADD} end add(given) add(made) "
    for turn in 1, 2:
        given[0] += 10
        made[0] += 10
        anywhere.run(step)
        assert given.tolist() == made.tolist() == [11 * turn, turn]
    with pytest.raises(kparlua.Error, match="late"):
        anywhere.run(step + "error 'late'")
    assert given[1] == made[1] == 3


def test_a_write_counts_though_python_then_drops_the_array(anywhere):
    made = anywhere.run("made = kp.view('f64', 2) return made")
    step = f"local function add(...) {ADD} end add(made) "
    anywhere.run(step + "twice = made * 2")
    made += 10
    del made
    with pytest.raises(kparlua.Error, match="stale"):
        anywhere["twice"]
    assert anywhere.run(step + "return made[1]") == 12


def test_callbacks_sync(anywhere):
    x = np.zeros(2)

    def double():
        x[:] *= 2

    anywhere.run(f"local function add(...) {ADD} end local x, f = ... add(x) f() add(x)", x, double)
    assert x.tolist() == [3, 3]


def test_a_result_that_is_passed_back_is_the_same_memory(anywhere):
    made = anywhere.run("made = kp.view('f64', 3) return made")
    text = f"local function add(...) {ADD} end add(made) add(...) add(made) return made[2]"
    assert anywhere.run(text, made[1:]) == 3 and made.tolist() == [2, 3, 3]


def test_passing_back_builds_no_chain(lua):
    x = np.zeros(2)
    assert lua.run(ECHO, x) is x
    x = lua.run("kept = kp.view('f64', 2) return kept")
    first = weakref.ref(x)
    x = lua.run(ALIAS, x)
    assert first() is None


def test_read_only(lua):
    x = np.broadcast_to(np.arange(3.0), (2, 3))
    assert lua.run("return (...):sum()", x) == 6
    for text in "(...):fill(0)", "kp.parallel_for(3, { x = ... }, 'x(0, i) = 0;')":
        with pytest.raises(kparlua.Error, match="read-only"):
            lua.run(text, x)
    assert not lua.run(ALIAS, x).flags.writeable and not lua.run("return kp.readonly(kp.arange(2))").flags.writeable


def test_odd_shapes(lua):
    assert lua.run(ALIAS, np.zeros((0, 3))).shape == (0, 3)
    assert lua.run("return (...):sum()", np.zeros(0, bool)) == 0
    assert [lua.run("return (...):totable()", np.array(each)) for each in (2.5, True)] == [[2.5], [True]]
    records = np.zeros(3, dtype=[("a", "f8"), ("b", "f8")])
    lua.run(ADD, records["b"])
    assert records.tolist() == [(0, 1)] * 3


@pytest.mark.parametrize(
    ("given", "kind", "words"),
    [
        (np.zeros(2, ">f8"), TypeError, "byte order"),
        (np.array(["a"]), TypeError, "<U1"),
        (np.zeros(2, dtype=[("a", "f8"), ("b", "i4")])["a"], TypeError, "strides"),
        (np.ma.masked_equal([1, 2], 1), TypeError, "mask"),
        (np.array([0, 255], "u1").view(bool), TypeError, "other than 0 and 1"),
        (scipy.sparse.eye_array(2), TypeError, "indptr"),
        (type("Series", (), {"__array__": None})(), TypeError, "asarray"),
        (np.zeros((1,) * 9), kparlua.Error, "rank"),
        (np.zeros(17, "u1")[1:].view("f8"), kparlua.Error, "aligned"),
    ],
)
def test_arrays_that_cannot_be_shared(lua, given, kind, words):
    with pytest.raises(kind, match=words):
        lua.run(ECHO, given)


def test_other_producers(lua):
    x, numbers = np.zeros(2), array.array("d", [0, 0])
    for given in Old(x), x.__dlpack__(), x.__dlpack__(max_version=(1, 0)), memoryview(x), numbers:
        lua.run(ADD, given)
    assert (x.tolist(), numbers.tolist()) == ([4, 4], [1, 1])


@pytest.mark.parametrize("version", [None, (1, 0)])
def test_a_capsule_is_consumed_once(lua, version):
    x = np.ones(2)
    gone, capsule = weakref.ref(x), x.__dlpack__(max_version=version)
    del x
    assert lua.run("return (...):sum()", capsule) == 2
    with pytest.raises(kparlua.Error, match="consumed already"):
        lua.run(ECHO, capsule)
    del capsule
    lua.run("collectgarbage()")
    assert gone() is None


def test_arrays_are_held_as_long_as_needed(lua):
    x, refused = np.arange(3.0), np.zeros(3)
    gone = [weakref.ref(x), weakref.ref(refused)]
    lua["x"] = x
    with pytest.raises(TypeError):
        lua.run("", refused, {1})
    del x, refused
    assert lua.run("collectgarbage() return x[2]") == 2 and gone[1]() is None
    back = lua.run("return x:sub { 1, 3 }")
    lua.close()
    assert gone[0]() is not None and back.tolist() == [1, 2]
    del back
    assert gone[0]() is None


def test_a_large_argument_is_let_go_at_once(lua):
    x = np.empty(1 << 23)
    gone = weakref.ref(x)
    lua.run("local _ = ...", x)
    del x
    assert gone() is None


def test_a_view_outlives_its_runtime(anywhere):
    x, same = anywhere.run(f"local x = kp.view('f64', 1 << 19); (function(...) {ADD} end)(x) kept = x return x, x")
    anywhere.run("kept:free()")
    with pytest.raises(kparlua.Error, match="freed"):
        anywhere.run("return kept")
    anywhere.close()
    gc.collect()
    x += 1
    assert same is x and x.sum() == 1 << 20


def test_formulas(lua):
    x, both, z = lua.run("local x = kp.arange(3.0) return x, { x * 2, x:gt(0) }, (x * kp.complex(0, 1)):sum()")
    assert (both[0].tolist(), both[1].tolist(), z) == ([0, 2, 4], [False, True, True], 3j) and both[0].flags.writeable
    lua.run("local x = ... twice, live = x * 2, (x * 2):live() print() assert(twice:sum() == 6)", x)
    x[:] = 1
    assert lua["live"].tolist() == [2, 2, 2]
    with pytest.raises(kparlua.Error, match="stale"):
        lua["twice"]


def test_dlpack_results(lua):
    shared = lua.run("return kp.from('i32', { 1, 2 })", dlpack=True)
    first, second = np.from_dlpack(shared), np.from_dlpack(shared)
    first[0] = 5
    assert shared.__dlpack_device__() == (1, 0) and second.tolist() == [5, 2]
    with pytest.raises(kparlua.Error, match="no bf16"):
        lua.run("return kp.view('bf16', 2)")
    assert lua.run("return (...).type", lua.run("return kp.view('bf16', 2)", dlpack=True)) == "bf16"


def test_a_view_stays_on_its_gpu_under_a_mock_driver(python, tmp_path):
    root = pathlib.Path(__file__).parents[2]
    mock = root / "spec/support/gpu/mock_cuda.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-I", root, "-o", tmp_path / "libcuda.so.1", mock], check=True)
    code = """
        there = lua.run("x = kp.view('f64', 2):to 'cuda:1':fill(0) return x", dlpack=True)
        back = lua.run("return (...):sub { 0, 1 }", there, dlpack=True)
        print(there.__dlpack_device__(), back.__dlpack_device__(), lua.run("return kp.stats().bytes_moved"))
        here = lua["x"]
        try: lua.run("")
        except kparlua.Error as error: print(error)
        del here
        print(lua.run("return 'healed'"))
    """
    output = python(code, LD_LIBRARY_PATH=str(tmp_path), KPAR_PACK=str(tmp_path))
    assert "(2, 1) (2, 1) 0\n" in output and "both on the host and on a GPU" in output and "healed" in output
