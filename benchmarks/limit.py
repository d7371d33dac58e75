"""The d = 1 loop in vectorised C, built for the processor at hand."""

import ctypes
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from fuzzy_teach_jax.bench.workloads import BEST_GAIN, STEPS, TRUE_RATES
from fuzzy_teach_jax.engine import draws

FLAGS = "-O3 -march=native -ffast-math -fopenmp -fPIC"


@cache
def _library():
    source = Path(__file__).with_suffix(".c")
    with tempfile.TemporaryDirectory() as folder:
        # Linked without -ffast-math, which would switch off subnormal numbers in this process.
        subprocess.run(["cc", *FLAGS.split(), "-c", source], cwd=folder, check=True)
        link = ["cc", "-shared", "-fopenmp", "limit.o", "-o", "limit.so", "-lm"]
        subprocess.run(link, cwd=folder, check=True)
        return ctypes.CDLL(str(Path(folder, "limit.so")))


@cache
def _stream():
    words = draws.stream_words(np.zeros(2, np.uint32), draws.Stream.RATES)
    return [ctypes.c_uint32(int(word)) for word in words]


def is_available():
    try:
        _library()
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"The C loop is left out, since it needs `cc` with OpenMP: {error}")
        return False
    return True


def teach(distances, searched):
    """The final distances, with the rates that the library draws for `jax.random.key(0)`."""
    padded = np.pad(distances, (0, -len(distances) % 64), mode="edge")
    numbers = map(ctypes.c_float, (*TRUE_RATES, BEST_GAIN))
    _library().teach(padded.ctypes, len(padded), STEPS, int(searched), *_stream(), *numbers)
    return padded[: len(distances)]
