"""The `%%kpar` cell of IPython and Jupyter."""

import os
import re
from typing import Any

from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from IPython.display import SVG, Image, display

from kparlua._native import Function
from kparlua._runtime import Runtime
from kparlua._values import Error

_MAX_PICTURES = 8


class Notebook:
    """One runtime for all of a shell's cells."""

    def __init__(self, shell: InteractiveShell) -> None:
        self._shell = shell
        self._lua: dict[str, Function] = Runtime()._run_own("notebook.lua")

    def register(self) -> None:
        def kpar(line: str, cell: str) -> Any:
            """Runs the cell as Lua, with `kp` defined.

            The names after `%%kpar` are shared: Python's variables become Lua's globals, arrays without a copy, and
            come back afterwards. Pictures that the cell saves are shown.
            """
            return self._run(line.replace(",", " ").split(), cell)

        self._shell.register_magic_function(kpar, "cell")

    def _run(self, names: list[str], cell: str) -> Any:
        for name in names:
            if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
                raise UsageError(f"%%kpar takes the names of variables to share, not {name!r}")
        variables = self._shell.user_ns
        try:
            given = {name: variables[name] for name in names if name in variables}
            changes, *results = self._lua["run"](cell, names, given, list(given))
            variables.update((change["name"], change.get("value")) for change in changes)
            for name in names:
                if name not in variables:
                    raise Error(f"neither Python nor the cell has set the shared name '{name}' (a local is not shared)")
        except Error as error:
            # IPython would bury the script's line under the frames of its own magics.
            lines = [f"kparlua.Error: {error}", *error.traceback.splitlines()]
            vars(error)["_render_traceback_"] = lambda: lines
            raise
        finally:
            self._show_pictures()
        return results[0] if len(results) == 1 else tuple(results)

    def _show_pictures(self) -> None:
        paths = dict.fromkeys(os.fsdecode(path) for path in self._lua["pictures"]())
        pictures = [path for path in paths if path.lower().endswith((".png", ".svg")) and os.path.isfile(path)]
        for path in pictures[-_MAX_PICTURES:]:
            with open(path, "rb") as file:
                display(Image(file.read()) if path.lower().endswith(".png") else SVG(file.read()))
