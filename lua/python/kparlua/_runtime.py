"""The runtime: a Lua state with kparlua in it."""

import os
import sys
from typing import Any, TypeVar

from kparlua._native import Function, Notice, State

_FOLDER = os.path.dirname(os.path.abspath(__file__))

# Without line numbers, so that an error names the script's line and not one of the package's.
_RUN_STRIPPED = "return load(string.dump(assert(load((...))), true))(select(2, ...))"

_Runtime = TypeVar("_Runtime", bound="Runtime")


def _write(name: str, text: str | bytes) -> None:
    stream = getattr(sys, name)
    if stream is None:
        return
    stream.write(text if isinstance(text, str) else text.decode(errors="replace"))
    if stream is getattr(sys, f"__{name}__"):  # as Lua's print does, and in order with a kernel's printf
        stream.flush()


def _setting(value: object) -> str:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    return str(int(value) if isinstance(value, bool) else value)


class Runtime:
    """A Lua state in which `kp` is defined. Any thread may use it; their calls take turns.

    The settings are those of `kpar_set`, such as `space="serial"`, `threads=4` or `check="all"`.
    """

    __module__ = "kparlua"

    def __init__(self, **settings: str | int | os.PathLike[str] | None) -> None:
        self._state = State()
        for name, value in settings.items():
            if value is not None:
                self._state.set(name, _setting(value))
        self._run_stripped: Function = self._state.get_load()(_RUN_STRIPPED, "=kparlua")
        modules = os.path.join(_FOLDER, "lib")
        self._lua: dict[str, Function] = self._run_own("runtime.lua", modules, Notice(_write), Notice(sys.exit))

    def _run_own(self, name: str, *args: object) -> Any:
        with open(os.path.join(_FOLDER, name), "rb") as file:
            return self._run_stripped(file.read(), *args)

    def run(self, text: str | bytes, /, *args: object, dlpack: bool = False) -> Any:
        """Runs a chunk, whose `...` is `args`. Gives None, its one result, or a tuple of them.

        Views come back as NumPy arrays. With `dlpack` they stay where they are, for any library's `from_dlpack`.
        """
        if not isinstance(text, (str, bytes)):
            raise TypeError(f"run takes Lua's text, not {type(text).__name__}: run_file takes a path")
        return self._lua["run"](text, *args, dlpack=dlpack)

    def run_file(self, path: str | os.PathLike[str], /, *args: object, dlpack: bool = False) -> Any:
        """As `run`, for a script. It also gets `arg`, and can require the modules in its folder."""
        folder = os.path.dirname(os.path.realpath(path))
        return self._lua["run_file"](os.fspath(path), folder, *args, dlpack=dlpack)

    def __getitem__(self, name: str) -> Any:
        """A global variable, or None."""
        return self._lua["get"](name)

    def __setitem__(self, name: str, value: object) -> None:
        self._lua["set"](name, value)

    __iter__ = None  # Python would otherwise ask for the globals 0, 1, 2 and so on, for ever

    def close(self) -> None:
        """Frees all that the state holds, but for the arrays that Python has. Collecting the runtime does the same."""
        self._state.close()

    def __enter__(self: _Runtime) -> _Runtime:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
