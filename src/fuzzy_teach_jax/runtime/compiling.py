"""The options that XLA compiles a tile of runs with."""

from typing import Any

from ..core.fusion import QUICK_COMPILING
from . import devices

_LEAST_FOR_A_CORE = 256  # runs
_FEW_FLOATS, _LITTLE_WORK = 2**12, 2**15  # in one step, and in all steps


def compiler_options(runs: int, floats_per_run: float, steps: float) -> dict[str, Any]:
    """Choose XLA's options for a tile. For a small one they favour quick compiling over speed."""
    if not devices.on_cpu():
        return {}
    # By default XLA compiles the kernels in 32 groups, each at a fixed cost, however few cores
    # there are.
    options: dict[str, Any] = {"xla_cpu_parallel_codegen_split_count": min(devices.cores(), 32)}
    floats, has_a_core = runs * floats_per_run, runs >= _LEAST_FOR_A_CORE
    if floats * steps <= _LITTLE_WORK or (floats <= _FEW_FLOATS and not has_a_core):
        return options | QUICK_COMPILING | {"xla_backend_optimization_level": 1}
    if not has_a_core:
        return options
    # XLA would split each kernel over all cores, which empties their caches, and would leave half
    # of a 512-bit register unused. It would also drop the barriers of `computed_once` too early.
    return options | {
        "xla_disable_hlo_passes": "cpu-parallel-task-assigner,cse_barrier_expander",
        "xla_cpu_prefer_vector_width": 512,
    }
