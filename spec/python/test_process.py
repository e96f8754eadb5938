"""Threads, signals, forks and exits."""

import concurrent.futures
import threading

import kparlua
import numpy as np
import pytest

# Says through x(0) that it has begun, and waits for x(1).
WAIT = "kp.parallel_for(1, { x = ... }, 'volatile f64 *p = &x(0); p[0] = 1; while (!p[1]) {}')"

PRESS = """
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored

    def press(x, times=1, thread=None):
        def wait_and_press():
            while not x[0]: time.sleep(0.005)
            for _ in range(times):
                time.sleep(0.05)
                signal.pthread_kill(thread or threading.get_ident(), signal.SIGINT)
        threading.Thread(target=wait_and_press).start()
        return x
"""


def test_a_launch_lets_go_of_the_gil(lua):
    x = np.zeros(2)
    thread = threading.Thread(target=lua.run, args=(WAIT, x))
    thread.start()
    while not x[0] and thread.is_alive():
        pass
    assert thread.is_alive()
    x[1] = 1
    thread.join()


def test_threads_take_turns(lua):
    step = lua.run("""count = 0
        return function(x, f)
          local before = count
          kp.parallel_for(#x, { x = x }, 'x(i) += 1;')
          count = f(before)
          return x:clone(), function() end
        end""")

    def work(_):
        x = np.zeros(8)
        for _ in range(200):
            x, _ = step(x, lambda before: lua.run("return ... + 1", before))
        return x.tolist()

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [[200] * 8] * 4
    assert lua["count"] == 800


def test_runtimes_run_side_by_side():
    x = np.zeros(2)
    thread = threading.Thread(target=kparlua.Runtime().run, args=(WAIT, x))
    thread.start()
    kparlua.Runtime().run("local x = ... while x[0] == 0 do end x[1] = 1", x)
    thread.join()


def test_ctrl_c(python):
    loops = [
        WAIT,
        "(...)[0] = 1 while true do end",
        f"while true do pcall(function(...) {WAIT} end, ...) end",
        "(...)[0] = 1 coroutine.wrap(function() while true do pcall(function() while true do end end) end end)()",
        "(...)[0] = 1 while true do coroutine.resume(coroutine.create(function() while true do end end)) end",
        "(...)[0] = 1 while true do pcall(sleep, 100) end",
        f"run({WAIT!r}, ...)",
        "local x = ... kp.graph(function() x:fill(1) end):run(1 << 62)",
        "local x, go = ..., kp.cell(1) kp.graph(function() x:assign(x + 1) end):repeat_while(go:gt(0), 1 << 62)",
    ]
    code = f"""
    lua["sleep"], lua["run"] = time.sleep, lua.run
    for loop in {loops!r}:
        for thread in None, threading.get_ident():
            try: lua.run(loop, press(np.zeros(2), thread=thread))
            except KeyboardInterrupt: print(lua.run("return kp.parallel_reduce(5, {{}}, 'acc += i;')"))
    """
    assert python(PRESS + code) == "10.0\n" * 2 * len(loops)


def test_ctrl_c_while_waiting_for_a_turn(python):
    code = f"""
    x = np.zeros(2)
    threading.Thread(target=lua.run, args=({WAIT!r}, x)).start()
    while not x[0]: time.sleep(0.005)
    try: lua.run("", press(x))
    except KeyboardInterrupt: x[1] = 1
    print(lua.run("return 1"))
    """
    assert python(PRESS + code) == "1\n"


def test_a_programs_own_handler_gets_time(python):
    code = f"""
    signal.signal(signal.SIGINT, lambda *_: print("handled"))
    print(lua.run("os.execute 'kill -INT $PPID' io.popen 'kill -INT $PPID':close() for _ = 1, 1e5 do end return 1"))
    try: lua.run({WAIT!r}, press(np.zeros(2), times=2))
    except kparlua.Error as error: print("interrupted" in str(error))
    """
    assert python(PRESS + code) == "handled\n1\nhandled\nTrue\n"


@pytest.mark.parametrize(
    "code",
    [
        "lua['x'] = np.zeros(3); y = lua.run('return x:sub { 0, 1 }, print'); lua['f'] = lambda: lua",
        "import builtins; builtins.y = lua.run('return kp.arange(3)', dlpack=True).__dlpack__()",
        "lua.run('local f = ... last = setmetatable({}, { __gc = function() print(f(last)) end })', repr)",
        f"x = np.zeros(2); threading.Thread(target=lua.run, args=({WAIT!r}, x), daemon=True).start()\n"
        "while not x[0]: pass",
        "def spin():\n  while True: lua.run('local f, x = ... return f(x:clone())', lambda x: [x], np.zeros(2))\n"
        "for _ in range(3): threading.Thread(target=spin, daemon=True).start()\ntime.sleep(0.1)",
    ],
    ids=["held", "capsule", "finaliser", "launching", "calling"],
)
def test_exit(python, code):
    assert python(code + "\nprint('end')").startswith("end\n")


def test_fork(python):
    code = f"""
    import warnings; warnings.simplefilter("ignore")
    def in_child(work):
        if not os.fork():
            try: print(work(), flush=True)
            except kparlua.Error as error: print(error, flush=True)
            os._exit(0)
        assert os.wait()[1] == 0
    total = lua.run("return function() return kp.parallel_reduce(1 << 22, {{}}, 'acc += i % 2;') end")
    print(total(), flush=True)
    in_child(total)
    lua.run("(...)()", lambda: in_child(total))
    x = np.zeros(2)
    threading.Thread(target=lua.run, args=({WAIT!r}, x)).start()
    while not x[0]: time.sleep(0.005)
    in_child(total)
    in_child(lambda: kparlua.Runtime().run("return 1"))
    x[1] = 1
    """
    assert python(code) == "2097152.0\n" * 3 + "another thread was using the runtime when this process was forked\n1\n"


def test_a_kernels_printf_keeps_its_place(python):
    text = r'print(2) kp.parallel_for(1, {}, [[printf("3\n");]]) print(4)'
    assert python(f"print(1); lua.run({text!r}); print(5)") == "1\n2\n3\n4\n5\n"
