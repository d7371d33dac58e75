"""Keeping compiled programs between commands, in JAX's persistent cache.

JAX finds an entry by a hash of the program itself, of its own version and of the device. So a
changed loss, or another machine that shares the folder, never gets an entry that is not its own.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path

import jax
import platformdirs

from ..sweeps.folder import writable

MOST_BYTES = 10**9


def set_up(is_wanted: bool, name: str = "fuzzy-teach-jax") -> None:
    """Turn the cache on or off, for this process and those that it starts.

    It is the folder `name` in the user's cache directory. The user's own JAX settings come first.
    """
    if not is_wanted:
        _set("jax_enable_compilation_cache", False)
    if not jax.config.values["jax_enable_compilation_cache"]:
        return
    if jax.config.values["jax_compilation_cache_dir"] is None:
        folder = platformdirs.user_cache_path(name, appauthor=False)
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # its files are run as code
            trim(writable(folder), MOST_BYTES)
        except (OSError, ValueError):
            print(
                f"Compiled code is not kept, since {folder} cannot be written. "
                "Set JAX_COMPILATION_CACHE_DIR to another folder, or use --no-cache.",
                file=sys.stderr,
            )
            return
        _set("jax_compilation_cache_dir", str(folder))
    # JAX would keep only programs that took a second to compile, and a sweep has many smaller ones.
    if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
        _set("jax_persistent_cache_min_compile_time_secs", 0)


def trim(folder: Path, most_bytes: int) -> None:
    """Delete the entries that were used least recently, until the rest fit in `most_bytes`.

    JAX's own limit reads every entry's date at each write, under a lock that all commands share.
    Empty entries go too. A full disk or a killed process leaves them, and JAX never replaces one.
    """
    entries = []
    for file in folder.glob("*-cache"):
        with suppress(FileNotFoundError):  # another command may be trimming too
            found = file.stat()
            entries.append((max(found.st_atime, found.st_mtime), found.st_size, file))
    total = 0
    for _, size, file in sorted(entries, reverse=True):
        if (total := total + size) > most_bytes or size == 0:
            file.unlink(missing_ok=True)


def _set(name: str, value: str | int) -> None:
    jax.config.update(name, value)
    os.environ[name.upper()] = str(value)  # which the processes of --workers inherit
