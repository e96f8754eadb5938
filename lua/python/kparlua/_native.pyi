from collections.abc import Callable
from typing import Any

version: str

class Object:
    """A Lua value that Python can only keep and pass back."""

class Function(Object):
    """A Lua function."""

    def __call__(self, *args: object, dlpack: bool = False) -> Any: ...

class Notice:
    """A callable that touches no array, so that calling it neither waits for launches nor makes formulas stale."""

    def __init__(self, callable: Callable[..., object], /) -> None: ...

class State:
    def __init__(self) -> None: ...
    def set(self, name: str, value: str, /) -> None: ...
    def get_load(self) -> Function: ...
    def close(self) -> None: ...
