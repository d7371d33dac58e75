"""Compile the workloads' loops for an H100, and count what a call would launch.

Nothing is run, so it needs no GPU, only `jax[cuda12]` 0.12 or newer. These are counts, not times.
"""

import os
import re
import sys
from collections import Counter
from unittest import mock

os.environ |= {"JAX_PLATFORMS": "cpu", "JAX_SKIP_CUDA_CONSTRAINTS_CHECK": "1"}

import jax
import numpy as np
import optax
from jax.experimental import topologies

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.bench.workloads import (
    HARD,
    STEPS,
    WORKLOADS,
    Workload,
    pool,
    starts_and_targets,
)
from fuzzy_teach_jax.core import hardware
from fuzzy_teach_jax.core.forms import Flattened
from fuzzy_teach_jax.runtime import batches

H100 = {
    "core_count": 132,
    "fpus_per_core": 128,
    "clock_rate_ghz": 1.98,
    "threads_per_warp": 32,
    "threads_per_block_limit": 1024,
    "threads_per_core_limit": 2048,
    "thread_dim_limit_x": 1024,
    "thread_dim_limit_y": 1024,
    "thread_dim_limit_z": 64,
    "block_dim_limit_x": 2**31 - 1,
    "block_dim_limit_y": 2**16 - 1,
    "block_dim_limit_z": 2**16 - 1,
    "registers_per_core_limit": 2**16,
    "registers_per_block_limit": 2**16,
    "shared_memory_per_block": 48 * 2**10,
    "shared_memory_per_block_optin": 227 * 2**10,
    "shared_memory_per_core": 228 * 2**10,
    "l2_cache_size": 50 * 2**20,
    "device_memory_size": 79 * 2**30,
    "memory_bandwidth": 3_350 * 10**9,
    "cuda_compute_capability": "{ major: 9 }",
    "driver_version": '"13.0.0"',
    "runtime_version": '"12.8.0"',
    "compile_time_toolkit_version": '"12.8.0"',
}
COUNTED = {"fusion": "kernels", "custom-call": "kernels", "sort": "kernels", "copy": "copies"}


class Compiled(Exception):
    """Carries the loop's program out of `simulate`, which has no device to run it on."""


def compiled_loop(job):
    """The text of the program that `job` would give an H100."""
    fields = " ".join(f"{name}: {value}" for name, value in H100.items())
    target = f'platform_name: "CUDA" gpu_device_info {{ {fields} }}'
    jax.devices()  # which loads the CUDA plugin
    card = topologies.get_topology_desc("h100", "cuda", target_config=target, topology="1x1x1")
    on_card, really = (
        jax.sharding.make_single_device_sharding(card.devices[0]),
        batches.call_compiled,
    )

    def call(work, *arguments, identity, options):
        if "teach" not in work.__name__:
            return really(work, *arguments, identity=identity)
        flat = Flattened.of(arguments)

        def loop(numbers):
            with identity.tracing(), jax.default_matmul_precision("highest"):
                return work(*flat.tree_with(numbers))

        def shape_of(number):
            return jax.ShapeDtypeStruct(
                np.shape(number), jax.typeof(number).dtype, sharding=on_card
            )

        lowered = jax.jit(loop).lower(jax.tree.map(shape_of, flat.numbers))
        raise Compiled(lowered.compile(options).as_text())

    try:
        with (
            hardware.assumed(hardware.GPU),
            mock.patch.object(batches, "call_compiled", call),
            mock.patch.object(batches.devices, "require_memory"),
        ):
            job()
    except Compiled as found:
        return found.args[0]


def launches(program, name=None):
    """The kernels, copies and waits of one call, if no run needs a slow method.

    Each conditional is a wait for the host, and takes the branch that launches least.
    """
    head = "ENTRY %" if name is None else f"%{re.escape(name)} "
    total = Counter()
    for line in re.search(rf"^{head}.*?^}}", program, re.M | re.S)[0].splitlines()[1:-1]:
        operation = re.search(r" ([a-z][\w-]*)\(", line)[1]
        if operation in COUNTED:
            total[COUNTED[operation]] += 1
        elif operation == "call":
            total += launches(program, re.search(r"to_apply=%([\w.-]+)", line)[1])
        elif operation == "conditional":
            names = re.findall(r"%([\w.-]+)", line.partition("_computation")[2])
            total += min((launches(program, one) for one in names), key=Counter.total)
            total["waits"] += 1
        elif operation == "while":
            body = launches(program, re.search(r"body=%([\w.-]+)", line)[1])
            known = re.search(r'known_trip_count":\{"n":"(\d+)', line)
            for _ in range(int(known[1]) if known else 1):
                total += body
            total["waits"] += 0 if known else 2
    return total


def on_a_large_pool(student, runs):
    x, y = pool(60_000, 784)
    return Workload("", student).on(*starts_and_targets(runs, 784), ft.examples.Pool(x, y))


def cases():
    for name, workload in (WORKLOADS | HARD).items():
        yield name, workload.job
    yield 'B, `record="distance"`', lambda: WORKLOADS["B"].job(record="distance")
    students = {
        "SGD": ft.students.SGD(ft.losses.logistic),
        "Adam": ft.students.Optax(ft.losses.logistic, optax.adam(1.0)),
    }
    for name, student in students.items():
        for runs in (16, 128):
            label = f"a pool of 60,000 × 784, {name}, {runs} runs"
            yield label, lambda s=student, runs=runs: on_a_large_pool(s, runs)


if __name__ == "__main__":
    print(f"JAX {jax.__version__}\n")
    print(
        f"| workload | kernels a step | copies a step | waits in {STEPS} steps |\n|---|---|---|---|"
    )
    for name, job in cases():
        if sys.argv[1:] and not any(word in name for word in sys.argv[1:]):
            continue
        found = launches(compiled_loop(job()))
        kernels, copies = (found[kind] / STEPS for kind in ("kernels", "copies"))
        print(f"| {name} | {kernels:.1f} | {copies:.1f} | {found['waits']} |", flush=True)
