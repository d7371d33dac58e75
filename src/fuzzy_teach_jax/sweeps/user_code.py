"""The user's own Python: running a file, finding its modules, and noticing a change in it."""

import hashlib
import inspect
import site
import sys
import sysconfig
from collections.abc import Collection, Iterator
from functools import cache, partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any
from weakref import WeakKeyDictionary

import equinox as eqx
import jax
import numpy as np
import xarray as xr

_PACKAGE = __name__.partition(".")[0]

Code = FunctionType | type
_compiled_as = WeakKeyDictionary[Code, str]()


def run_file(path: Path) -> tuple[ModuleType, list[Path]]:
    """Run a file as Python would run a script. Also returns the neighbours that it imported.

    None of them stays imported, so the next sweep sees their edits and a pickle holds their code.
    """
    if path.suffix.lower() != ".py":
        raise ValueError(f"{path} is not a Python file")
    name, before = "_fuzzy_teach_" + path.stem, set(sys.modules)
    module = sys.modules[name] = ModuleType(name)
    module.__file__, folder = str(path), path.parent.resolve()
    sys.path.insert(0, str(folder))
    try:
        # Not through the loader, whose cached bytecode can outlive a quick edit.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:  # the user's own code, which may raise anything
        raise ValueError(f"running {path} failed: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(str(folder))
        del sys.modules[name]
        neighbours = [sys.modules.pop(one) for one in sorted(modules_in([folder]) - before)]
    return module, [Path(str(one.__file__)).resolve() for one in neighbours]


def modules_in(folders: Collection[Path]) -> set[str]:
    """The user's modules that were imported from these folders."""
    return {name for name, one in list(sys.modules.items()) if folder_of(one) in folders}


def folder_of(module: Any) -> Path | None:
    """The folder that a module of the user's is imported from; None for an installed one."""
    found = vars(module) if isinstance(module, ModuleType) else {}
    return _folder(found.get("__name__"), found.get("__file__"))


@cache
def _folder(name: str | None, file: str | None) -> Path | None:
    if not (name and file and file.endswith(".py")) or name.partition(".")[0] == _PACKAGE:
        return None
    if file.startswith(_installed()):
        return None
    parents = Path(file).resolve().parents
    return parents[min(name.count(".") + (Path(file).stem == "__init__"), len(parents) - 1)]


@cache
def _installed() -> tuple[str, ...]:
    return sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()


def adopt(value: Any) -> tuple[str, set[Path]]:
    """The fingerprint of an object that is about to run, and the folders that its code is from.

    JAX keeps a function's compiled form after a global that it reads has changed. The results
    would then belie the fingerprint, so such forms are dropped.
    """
    digest, code = fingerprint(value)
    now = {one: fingerprint(one)[0] for one in code}
    if any(_compiled_as.get(one) != state for one, state in now.items()):
        jax.clear_caches()
        _compiled_as.update(now)
    folders = (folder_of(sys.modules.get(one.__module__)) for one in code)
    return digest, {folder for folder in folders if folder}


def fingerprint(value: Any) -> tuple[str, list[Code]]:
    """A digest of an object's numbers and code, with the globals that the code names.

    Also returns the user's functions and classes in it. Installed code counts by its name alone.
    """
    digest, waiting = hashlib.sha256(), [value]
    seen: dict[int, tuple[int, Any]] = {}
    while waiting:
        one = waiting.pop()
        if isinstance(one, str | bytes | int | float | complex | Path | np.generic | None):
            digest.update(repr(one).encode())
        elif id(one) in seen:
            digest.update(f"again {seen[id(one)][0]}".encode())
        else:
            seen[id(one)] = len(seen), one  # kept, so that no id is reused
            digest.update(type(one).__qualname__.encode())
            waiting += _contents(one)
    code = [one for _, one in seen.values() if isinstance(one, Code) and _is_users(one)]
    return digest.hexdigest(), code


def _contents(one: Any) -> Iterator[Any]:
    if isinstance(one, jax.Array) and not isinstance(one.dtype, np.dtype):  # a random key
        yield repr(one)
    elif isinstance(one, dict | xr.Dataset):
        yield from (part for item in one.items() for part in item)
    elif hasattr(type(one), "__array__"):
        array = np.ascontiguousarray(one).reshape(-1)
        # A table's columns are looked up by name.
        yield f"{array.dtype}{np.shape(one)}{list(getattr(one, 'columns', ()))}"
        if array.dtype.hasobject:
            yield array.tolist()
        else:
            yield hashlib.sha256(array.view(np.uint8).data).hexdigest()
    elif isinstance(one, FunctionType):
        yield from (one.__qualname__, one.__defaults__, one.__kwdefaults__)
        yield inspect.getclosurevars(one).nonlocals
        if _is_users(one):
            yield from (one.__code__, _named(one.__globals__, set(_names(one.__code__))))
    elif isinstance(one, CodeType):
        yield from (one.co_code, one.co_consts, one.co_names)
    elif isinstance(one, type):
        yield one.__qualname__
        if _is_users(one):
            own = {k: v for k, v in vars(one).items() if k[:2] != "__" or callable(v)}
            yield from (one.__bases__, own)
    elif isinstance(one, ModuleType):
        yield one.__name__
    elif isinstance(one, list | tuple | set | frozenset):
        yield from sorted(one, key=repr) if isinstance(one, set | frozenset) else one
    elif isinstance(one, partial):
        yield from (one.func, one.args, one.keywords)
    elif isinstance(one, MethodType):
        yield from (one.__func__, one.__self__)
    elif isinstance(one, property):
        yield one.fget
    else:
        # Other objects of a library may hold caches, so only what they wrap counts.
        is_plain = isinstance(one, eqx.Module | SimpleNamespace) or _is_users(type(one))
        state = getattr(one, "__dict__", {})
        yield from (type(one), getattr(one, "__wrapped__", None))
        yield {k: v for k, v in state.items() if is_plain or isinstance(v, FunctionType)}


def _is_users(code: Code) -> bool:
    name = code.__globals__.get("__name__") if isinstance(code, FunctionType) else code.__module__
    return name == "__main__" or name not in sys.modules or bool(folder_of(sys.modules[name]))


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        yield from _names(constant) if isinstance(constant, CodeType) else ()


def _named(namespace: dict[str, Any], names: set[str]) -> dict[str, Any]:
    """The entries with these names, and likewise those of the user's modules among them."""
    return {
        name: _named(vars(value), names - {name}) if folder_of(value) else value
        for name in sorted(names & namespace.keys())
        for value in [namespace[name]]
    }
