"""The installed package: its libraries, its types, a real problem, and the manual's samples."""

import ast
import importlib.metadata
import os
import pathlib
import re
import subprocess

import kparlua
import numpy as np
import pytest
import scipy.io
import scipy.sparse

ROOT = pathlib.Path(__file__).parents[2]
PACKAGE = pathlib.Path(kparlua.__file__).parent
PAGE = (ROOT / "docs/python.md").read_text()
SAMPLES = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


def test_it_is_installed(lua):
    assert ROOT not in PACKAGE.parents or "site-packages" in PACKAGE.parts
    assert kparlua.__version__ == importlib.metadata.version("kparlua") == lua.run("return kp.version")


def test_it_installs_from_git(python):
    program = os.environ.get("KPAR_TEST_PYTHON_FROM_GIT") or pytest.skip("./dev test-python installs it")
    code = "print(lua.run('return (... + 1):sum()', np.arange(3)), kparlua.__file__.startswith(sys.prefix))"
    assert python(code, program) == "6 True\n"


def test_it_carries_its_libraries(python, tmp_path):
    # The compiler notes its arguments, and fails if it is asked to look for SLEEF.
    compiler = tmp_path / "cc"
    compiler.write_text('#!/bin/sh\ncase "$*" in *-l:libsleef*) exit 1 ;; esac\nexec cc "$@"\n')
    compiler.chmod(0o755)
    code = f"""
        os.chdir({str(tmp_path)!r})
        x = np.arange(8.0)
        assert np.allclose(lua.run("return kp.sin(...)", x), np.sin(x))
        assert np.allclose(lua.run("return require 'kpar.fft'.rfft(...)", x), np.fft.rfft(x))
        for name in "a.npz", "a.h5":
            assert lua.run("local name, x = ... kp.save(name, {{ x = x }}) return kp.load(name).x[7]", name, x) == 7
        with open("/proc/self/maps") as maps: print(maps.read())
    """
    paths = set(re.findall(r"/\S*/lib(?:lua|sleef|png|fftw|zip|hdf5|kpar)\S*", python(code, KPAR_CC=str(compiler))))
    assert len(paths) >= 8 and {pathlib.Path(path).parent for path in paths} == {PACKAGE.resolve() / "lib"}


@pytest.mark.parametrize("script", ["", "package.cpath = arg[0]:gsub('main.lua$', 'c/?.so')"])
def test_c_modules_find_lua(python, tmp_path, script):
    module = tmp_path / ("c/seven.so" if script else "seven.so")
    module.parent.mkdir(exist_ok=True)
    source = "void lua_pushinteger(void *, long long); int luaopen_seven(void *L) { lua_pushinteger(L, 7); return 1; }"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", module, "-xc", "-"], input=source, text=True, check=True)
    (tmp_path / "main.lua").write_text(script + " return (require 'seven')")
    code = f"""
        import ctypes
        lua.run("require 'kpar.fft'")
        print(hasattr(ctypes.CDLL(None), "lua_gettop"), lua.run_file({str(tmp_path / "main.lua")!r}))
    """
    assert python(code) == "False 7\n"


def test_the_stub_matches_the_module():
    assert (PACKAGE / "py.typed").exists()
    classes = [each for each in ast.parse((PACKAGE / "_native.pyi").read_text()).body if isinstance(each, ast.ClassDef)]
    assert {each.name for each in classes} == {name for name in vars(kparlua._native) if name[0].isupper()}
    for each in classes:
        declared = {item.name for item in each.body if isinstance(item, ast.FunctionDef)}
        own = set(vars(getattr(kparlua._native, each.name)))
        assert {name for name in own if name[0] != "_"} <= declared <= own


def test_the_manuals_samples(tmp_path, monkeypatch, capsys):
    """They run in order. A `#>` comment is a line that they print."""
    monkeypatch.chdir(tmp_path)
    names = {}
    for sample in SAMPLES:
        if not sample.startswith("%"):
            exec(sample, names)
            assert capsys.readouterr().out.splitlines() == re.findall(r"#> (.*)", sample)


def test_it_solves_a_matrix_market_system(tmp_path):
    if "KPAR_TEST_DATA" in os.environ:
        path = pathlib.Path(os.environ["KPAR_TEST_DATA"], "matrices/bcsstk13.mtx")
    else:
        path = tmp_path / "poisson.mtx"
        line = scipy.sparse.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(40, 40))
        scipy.io.mmwrite(path, scipy.sparse.kronsum(line, line), symmetry="symmetric")
    names = {"kparlua": kparlua, "np": np, "lua": kparlua.Runtime()}
    exec(next(sample for sample in SAMPLES if "solve = " in sample), names)
    A = scipy.sparse.csr_array(scipy.io.mmread(path))
    b = A @ np.ones(A.shape[0])
    x, iterations = names["solve"]({"ptr": A.indptr, "col": A.indices, "val": A.data}, A.diagonal(), b)
    assert iterations > 10 and np.linalg.norm(b - A @ x) < 2e-8 * np.linalg.norm(b)
