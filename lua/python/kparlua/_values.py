"""What the native module asks of Python: the class of its errors, and simpler forms of objects."""

import array
import numbers
import os
import re
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np


class Error(Exception):
    """A failure of a script or of the runtime.

    `line` is the script's line, if the message names one. `traceback` is Lua's, and may be empty.
    """

    __module__ = "kparlua"

    def __init__(self, message: str, traceback: str = "") -> None:
        super().__init__(message)
        place = re.match(r'(?:\[string ".*?"\]|.*?):(\d+): ', message)
        self.line: int | None = int(place[1]) if place else None
        self.traceback = traceback
        if traceback:
            self.__notes__ = [traceback]


def describe(error: BaseException) -> bytes:
    """The Lua error for a callback's exception."""
    text = str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"
    return text.encode(errors="backslashreplace")


def _capsule(producer: Any) -> object:
    masked = sys.modules.get("numpy.ma")  # it is slow to import
    if masked and isinstance(producer, masked.MaskedArray):
        raise TypeError("a masked array would lose its mask: pass its filled() or its data")
    # NumPy takes any byte but 0 for true, and Pillow's masks have 255. C's bool does not.
    if isinstance(producer, np.ndarray) and producer.dtype == bool and producer.view(np.uint8).max(initial=0) > 1:
        raise TypeError("an array of bool holds bytes other than 0 and 1: pass its view('u1') != 0")
    try:
        try:
            return producer.__dlpack__(max_version=(1, 0), copy=False)
        except TypeError:  # from before DLPack 1
            return producer.__dlpack__()
    except BufferError as error:
        raise TypeError(f"cannot share an array of {getattr(producer, 'dtype', 'this kind')}: {error}") from None


def _advice(value: object) -> str:
    if hasattr(value, "tocsr"):
        return ": pass a dict of its arrays, such as the indptr, indices and data of its tocsr()"
    if hasattr(value, "__array__") and not isinstance(value, np.generic):
        return ": pass numpy.asarray of it"
    return ""


def simplify(value: object) -> object:
    """Gives a built-in scalar, a list, a dict, a DLPack capsule or a callable that stands for the value."""
    if hasattr(type(value), "__dlpack__") and not isinstance(value, np.generic):
        return _capsule(value)
    if callable(value) or type(value).__name__ == "PyCapsule":
        return value
    if isinstance(value, np.bool_):
        return bool(value)
    if not isinstance(value, np.timedelta64):  # it passes for an integer, but has a unit
        if isinstance(value, numbers.Integral):
            return int(value)
        if isinstance(value, numbers.Real):
            return float(value)
        if isinstance(value, numbers.Complex):
            return complex(value)
    if isinstance(value, os.PathLike):
        return os.fsencode(value)
    if isinstance(value, bytearray):
        return bytes(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, (memoryview, array.array)):
        return _capsule(np.asarray(value))
    if isinstance(value, range):
        return list(value)
    raise TypeError(f"Lua has no value for an object of type {type(value).__name__}{_advice(value)}")
