import base64
import pathlib
import re

import nbclient
import nbformat

PAGE = (pathlib.Path(__file__).parents[2] / "docs/python.md").read_text()
LOAD, SAMPLE = re.findall(r"```python\n(%.*?)```", PAGE, re.DOTALL)

CELLS = {
    "load": LOAD,
    "sample": SAMPLE,
    "shared": "x = np.arange(3.0); before = x; n = np.float32(2)",
    "change": "%%kpar x, n y\nx:assign(x * n)\ny = x + 1\nprint('in Lua', x[2])",
    "changed": "print(x is before, x, y, type(n).__name__, u.shape)",
    "expression": "%%kpar\nx:sum()",
    "plot": "%%kpar\nkp.plot('a.svg', { { x, x } }) x:save 'x.npy'",
    "error": "%%kpar\nlocal a = 1\nkp.view('f65', a)",
    "misspelt": "%%kpar z\nlocal z = 1",
    "endless": "%%kpar\nkp.parallel_for(1, { x = x }, 'for (;;) *(volatile f64 *)&x(0) = 7;')",
    "after": "%%kpar\nreturn x[0]",
    "cleared": "n = None",
    "none": "%%kpar n\nn == nil",
}


def test_a_notebook(tmp_path):
    cells = {name: nbformat.v4.new_code_cell(code) for name, code in CELLS.items()}
    interrupter = """
import os, signal, threading, time
def press():
    while x[0] != 7: time.sleep(0.01)
    os.kill(os.getpid(), signal.SIGINT)
threading.Thread(target=press, daemon=True).start()"""
    cells["changed"].source += interrupter
    notebook = nbformat.v4.new_notebook(cells=list(cells.values()))
    nbclient.execute(notebook, cwd=str(tmp_path), allow_errors=True, timeout=60, kernel_name="python3")
    outputs = {name: cell.outputs for name, cell in zip(CELLS, notebook.cells, strict=True)}

    assert outputs["load"] == outputs["shared"] == []
    assert base64.b64decode(outputs["sample"][0].data["image/png"]) == (tmp_path / "u.png").read_bytes()
    assert outputs["change"][0].text == "in Lua\t4.0\n"
    assert outputs["changed"][0].text == "True [0. 2. 4.] [1. 3. 5.] float32 (200, 200)\n"
    assert outputs["expression"][0].data["text/plain"] == "6.0"
    assert ["<svg" in each.data["image/svg+xml"] for each in outputs["plot"]] == [True]
    assert re.match(r"kparlua.Error: .*:2: .*f65", outputs["error"][0].traceback[0])
    assert "'z'" in outputs["misspelt"][0].evalue
    assert outputs["endless"][0].ename == "KeyboardInterrupt"
    assert outputs["after"][0].data["text/plain"] == "7.0"
    assert outputs["none"][0].data["text/plain"] == "True"
    assert outputs["error"][0].traceback[-1].endswith(":2: in main chunk")
