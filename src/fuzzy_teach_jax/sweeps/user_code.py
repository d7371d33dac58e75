"""The user's own Python: running a file, and telling the user's modules from installed ones."""

import sys
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from ..core.inner_caches import INSTALLED

_PACKAGE = __name__.partition(".")[0]


def run_file(path: Path) -> tuple[ModuleType, list[Path]]:
    """Run a file as a script. Return its module, and the files beside it that it imported.

    None of them stays imported, so the next sweep sees their edits and a pickle holds their code.
    """
    if path.suffix.lower() != ".py":
        raise ValueError(f"{path} is not a Python file")
    name, before = "_fuzzy_teach_" + path.stem, set(sys.modules)
    module = sys.modules[name] = ModuleType(name)
    module.__file__, folder = str(path), path.parent.resolve()
    sys.path.insert(0, str(folder))
    try:
        # The import system is not used, since its cached bytecode can outlive a quick edit.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:  # the user's own code, which may raise anything
        raise ValueError(f"running {path} failed: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(str(folder))
        del sys.modules[name]
        beside = {one for one, found in own_modules().items() if found == folder}
        neighbours = [sys.modules.pop(one) for one in sorted(beside - before)]
    return module, [Path(str(one.__file__)).resolve() for one in neighbours]


def own_modules() -> dict[str, Path]:
    """Map each imported module of the user's to the folder that it was imported from."""
    folders = {name: _folder_of(one) for name, one in list(sys.modules.items())}
    return {name: folder for name, folder in folders.items() if folder}


def _folder_of(module: Any) -> Path | None:
    """Return the folder that a user's module is imported from, or None for an installed one."""
    found = vars(module) if isinstance(module, ModuleType) else {}
    return _folder(found.get("__name__"), found.get("__file__"))


@cache
def _folder(name: str | None, file: str | None) -> Path | None:
    if not (name and file and file.endswith(".py")) or name.partition(".")[0] == _PACKAGE:
        return None
    if file.startswith(INSTALLED):
        return None
    parents = Path(file).resolve().parents
    return parents[min(name.count(".") + (Path(file).stem == "__init__"), len(parents) - 1)]
