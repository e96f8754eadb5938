"""Runs kparlua's scripts on Python's arrays, without copying them."""

from typing import TYPE_CHECKING

from kparlua import _native
from kparlua._native import Function, Object
from kparlua._runtime import Runtime
from kparlua._values import Error

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

__all__ = ["Error", "Function", "Object", "Runtime", "load_ipython_extension"]
__version__ = _native.version


def load_ipython_extension(shell: "InteractiveShell") -> None:
    """What `%load_ext kparlua` calls."""
    from kparlua._notebook import Notebook

    Notebook(shell).register()
