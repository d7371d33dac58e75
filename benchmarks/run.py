"""Time the workloads beside their peers, then large problems and the searches.

Prints Markdown tables. Exits with 1 if a peer's results differ from the library's.
"""

import argparse
import platform
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
import online
import peers
import pools
import searches
import sweeps
from timing import nanoseconds, race, steps_taught
from workload import BELIEF, DIM, RUNS, STEPS, TRUE_RATES, pseudo_huber, starts_and_targets

import fuzzy_teach_jax as ft
from fuzzy_teach_jax import devices

CHECKED_RUNS = 512


class Peer(NamedTuple):
    name: str
    teach: Callable
    in_jax: bool = False
    most_runs: int = RUNS
    """For a peer on the host, which is timed on no more runs than this."""


WORKLOADS = {
    "A": (
        ft.losses.squared,
        Peer("plain JAX", peers.jax_squared, in_jax=True),
        Peer("parallel Numba", peers.numba_squared),
        Peer("NumPy", peers.numpy_squared),
    ),
    "B": (
        pseudo_huber,
        Peer("plain JAX, optimistix", peers.jax_pseudo_huber, in_jax=True),
        Peer("parallel Numba, Newton", peers.numba_pseudo_huber),
        Peer("SciPy loop, 512 runs", peers.scipy_pseudo_huber, most_runs=512),
    ),
}


def simulate(loss, w0, target, steps=STEPS, record="summary", true_rates=TRUE_RATES):
    parts = ft.teachers.Minimax(*BELIEF), ft.students.SGD(loss), ft.rates.Uniform(*true_rates)
    return ft.simulate(*parts, w0, target, key=jax.random.key(0), steps=steps, record=record)


def disagreement(loss, peer, w0, target):
    """The largest relative gap between final distances when both use the same rates."""
    w0, target = w0[:CHECKED_RUNS], target[:CHECKED_RUNS]
    ours = simulate(loss, w0, target, record="full")
    theirs = peer.teach(w0, target, np.array(ours.rate))
    return float(np.max(np.abs(np.asarray(theirs) / np.asarray(ours.final_distance) - 1)))


def compare_with_peers(runs):
    on_host = starts_and_targets(runs, DIM)
    on_device = jax.device_put(on_host)

    def runs_of(peer):
        return runs if peer.in_jax else min(runs, peer.most_runs)

    def run_peer(peer):
        if peer.in_jax:
            return peer.teach(*on_device, peers.jax_rates(runs))
        count = runs_of(peer)
        return peer.teach(*(array[:count] for array in on_host), peers.numpy_rates(count))

    print("| workload | program | ns per student-step | library's lead | first call, s | gap |")
    print("|---|---|---|---|---|---|")
    for name, (loss, *others) in WORKLOADS.items():
        ours = partial(simulate, loss, *on_device)
        first, median = race([ours, *(partial(run_peer, peer) for peer in others)])
        cost = median[0] / steps_taught(ours())
        print(f"| {name} | **this library** | {nanoseconds(cost)} | | {first[0]:.1f} | |")
        for peer, its_first, its_median in zip(others, first[1:], median[1:], strict=True):
            gap = disagreement(loss, peer, *on_host)
            its_cost = its_median / (runs_of(peer) * STEPS)
            print(
                f"| {name} | {peer.name} | {nanoseconds(its_cost)} | {its_cost / cost:,.1f}× "
                f"| {its_first:.1f} | {gap:.0e} |",
                flush=True,
            )
            if not gap < 1e-3:
                raise SystemExit(f"{peer.name} disagrees with the library on workload {name}")


def vary_dimension(runs, dims=(2, 64, 1024), short=64, long=576):
    """The cost of the extra steps of a longer run, which leaves out the set-up."""
    print("\n| workload | " + " | ".join(f"ns per step, d = {dim}" for dim in dims) + " |")
    print("|---" * (1 + len(dims)) + "|")
    problems = [jax.device_put(starts_and_targets(runs, dim)) for dim in dims]
    for name, (loss, *_) in WORKLOADS.items():
        jobs = [
            # Slower students than the workload's, so that they last for the longer run.
            partial(simulate, loss, *problem, steps=steps, true_rates=(0.001, 0.011))
            for problem in problems
            for steps in (short, long)
        ]
        seconds = np.diff(np.reshape(race(jobs)[1], (-1, 2)))
        taught = np.diff(np.reshape([steps_taught(job()) for job in jobs], (-1, 2)))
        print(f"| {name} | " + " | ".join(map(nanoseconds, (seconds / taught).flat)) + " |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=RUNS, help="a GPU needs millions to fill it")
    runs = parser.parse_args().runs
    print(
        f"{jax.devices()[0].device_kind}, {devices.cores()} cores ({platform.machine()}), "
        f"Python {platform.python_version()}, JAX {jax.__version__}, {runs:,} runs\n"
    )
    compare_with_peers(runs)
    pools.compare_with_peers(runs // 64)
    vary_dimension(runs // 4)
    pools.measure_a_large_pool()
    pools.vary_the_class()
    sweeps.measure()
    online.compare_with_peers()
    searches.compare_solvers(runs // 128)
    searches.price_the_extras(runs // 128)
    searches.time_the_plans()
