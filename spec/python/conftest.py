import os
import subprocess
import sys
import textwrap

import kparlua
import pytest


@pytest.fixture(scope="session", autouse=True)
def default_space():
    os.environ["KPAR_SPACE"] = "openmp"


@pytest.fixture
def lua():
    with kparlua.Runtime() as runtime:
        yield runtime


@pytest.fixture(params=["openmp", "cudasim"])
def anywhere(request):
    with kparlua.Runtime(space=request.param) as runtime:
        yield runtime


@pytest.fixture
def python():
    """Runs code in a process of its own, which must end well and with nothing on standard error. Gives its output."""

    def run(code, program=sys.executable, **env):
        prologue = "import os, signal, sys, threading, time, kparlua, numpy as np\nlua = kparlua.Runtime()\n"
        command = [program, "-X", "dev", "-c", prologue + textwrap.dedent(code)]
        done = subprocess.run(command, env=os.environ | env, capture_output=True, text=True, timeout=100)
        assert (done.returncode, done.stderr) == (0, ""), done.stdout
        return done.stdout

    return run
