"""Time the workloads beside their peers, then large problems and the searches.

Prints Markdown tables. Exits with 1 if a peer's results differ from the library's.
"""

import argparse
import platform
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import limit
import losses
import networks
import numpy as np
import online
import peers
import pools
import scaling
import searches
import sweeps

from fuzzy_teach_jax.bench.run import hardware
from fuzzy_teach_jax.bench.timing import nanoseconds, race, steps_taught
from fuzzy_teach_jax.bench.workloads import DIM, RUNS, STEPS, WORKLOADS, starts_and_targets

CHECKED_RUNS = 512


class Peer(NamedTuple):
    name: str
    teach: Callable
    in_jax: bool = False
    most_runs: int = RUNS
    """For a peer on the host, which is timed on no more runs than this."""


PEERS = {
    "A": (
        Peer("plain JAX", peers.jax_squared, in_jax=True),
        Peer("parallel Numba", peers.numba_squared),
        Peer("NumPy", peers.numpy_squared),
    ),
    "B": (
        Peer("plain JAX, optimistix", peers.jax_pseudo_huber, in_jax=True),
        Peer("parallel Numba, Newton", peers.numba_pseudo_huber),
        Peer("SciPy loop, 512 runs", peers.scipy_pseudo_huber, most_runs=512),
    ),
}


def disagreement(name, peer, w0, target):
    """The largest relative gap between final distances when both use the same rates."""
    w0, target = w0[:CHECKED_RUNS], target[:CHECKED_RUNS]
    ours = WORKLOADS[name].on(w0, target)(record="full")
    theirs = peer.teach(w0, target, np.array(ours.rate))
    return float(np.max(np.abs(np.asarray(theirs) / np.asarray(ours.final_distance) - 1)))


def compare_with_peers(runs):
    on_host = starts_and_targets(runs, DIM)
    on_device = jax.device_put(on_host)
    distances, has_limit = np.linalg.norm(on_host[0] - on_host[1], axis=1), limit.is_available()

    def runs_of(peer):
        return runs if peer.in_jax else min(runs, peer.most_runs)

    def run_peer(peer):
        if peer.in_jax:
            return peer.teach(*on_device, peers.jax_rates(runs))
        count = runs_of(peer)
        return peer.teach(*(array[:count] for array in on_host), peers.numpy_rates(count))

    print("| workload | program | ns per student-step | library's lead | first call, s | gap |")
    print("|---|---|---|---|---|---|")
    for name, others in PEERS.items():
        ours = WORKLOADS[name].on(*on_device)
        in_c = [partial(limit.teach, distances, searched=name == "B")] * has_limit
        first, median = race([ours, *(partial(run_peer, peer) for peer in others), *in_c])
        cost = median[0] / steps_taught(ours())
        print(f"| {name} | **this library** | {nanoseconds(cost)} | | {first[0]:.1f} | |")
        rows = [(peer.name, runs_of(peer), disagreement(name, peer, *on_host)) for peer in others]
        for loop in in_c:
            gaps = np.abs(loop() / ours().final_distance - 1)
            rows.append(("the d = 1 loop in C", runs, gaps[:CHECKED_RUNS].max()))
        for (who, count, gap), its_first, seconds in zip(rows, first[1:], median[1:], strict=True):
            its_cost = seconds / (count * STEPS)
            lead = f"{its_cost / cost:,.{1 + (its_cost < cost)}f}×"
            entries = name, who, nanoseconds(its_cost), lead, f"{its_first:.1f}", f"{gap:.0e}"
            print("|", " | ".join(entries), "|", flush=True)
            if not gap < 1e-3:
                raise SystemExit(f"{who} disagrees with the library on workload {name}")
    pools.compare_with_peers(runs // 64)


PARTS = {
    "peers": compare_with_peers,
    "rootless": losses.compare_with_numba,
    "hard": scaling.add_hard_runs,
    "stopped": scaling.outlast_the_runs,
    "size": scaling.vary_the_size,
    "dimension": lambda runs: scaling.vary_the_dimension(runs // 4),
    "S": sweeps.compare_with_simulate,
    "study": lambda _: sweeps.price_a_search(),
    "sweeps": lambda _: sweeps.measure(),
    "pool": lambda _: pools.measure_a_large_pool(),
    "E": lambda _: networks.compare_with_peers(),
    "softmax": lambda _: networks.measure_a_large_pool(),
    "classroom": lambda _: pools.vary_the_class(),
    "perceptron": lambda _: online.compare_with_peers(),
    "solvers": lambda runs: searches.compare_solvers(runs // 128),
    "gradient": lambda runs: searches.price_a_gradient(runs // 128),
    "plans": lambda _: searches.time_the_plans(),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=RUNS, help="a GPU needs millions to fill it")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="which tables")
    asked = parser.parse_args()
    machine = hardware()
    print(
        f"{machine['device']}; {machine['cores']} cores of {machine['processor']}; "
        f"Python {platform.python_version()}, JAX {jax.__version__}, {asked.runs:,} runs\n"
    )
    for part in asked.only:
        PARTS[part](asked.runs)
