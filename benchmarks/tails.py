"""How close `ft.tail_probability` comes to the Gamma law, how often its interval covers it, and
what it costs beside 10⁷ ordinary runs. Also how close the beam of `ft.worst_rates` comes to an
enumeration. Times are CPU seconds, after compiling.
"""

import argparse
import logging
import time

import jax
import numpy as np
import optax
from scipy.special import gammaincinv

import fuzzy_teach_jax as ft

LOW, HIGH, STEPS, DIM = 0.1, 0.9, 20, 64
ORDINARY = 10**7


class ByKey(ft.rates.Rates):
    """The same law from the key, so that importance sampling of the noises cannot help."""

    def draw(self, state, t, noise, outcome, *, key):
        return jax.random.uniform(key, (), noise.dtype, LOW, HIGH), state


def timed(work, *arguments, **options):
    began = time.process_time()
    return jax.block_until_ready(work(*arguments, **options)), time.process_time() - began


def compare_with_the_gamma_law(seeds):
    parts = ft.teachers.Minimax(LOW, HIGH), ft.students.SGD(ft.losses.squared)
    w0 = np.full(DIM, DIM**-0.5, np.float32)
    points, uniform = (w0, np.zeros_like(w0)), ft.rates.Uniform(LOW, HIGH)
    print(f"\n{seeds} seeds in each row, with {STEPS} steps in float32.\n")
    print("| draws | truth | typical error | largest error | covered | doubted | runs | CPU s |")
    print("|---" * 8 + "|")
    rows = [("noise", uniform, p) for p in (1e-6, 1e-9, 1e-12)] + [("key", ByKey(), 1e-9)]
    for name, rates, truth in rows:
        tol = ft.theory.rho(LOW, HIGH) ** STEPS * np.exp(-gammaincinv(STEPS, truth))
        options = {"steps": STEPS, "tol": tol}
        found, seconds = zip(
            *(
                timed(ft.tail_probability, *parts, rates, *points, key=key, **options)
                for key in map(jax.random.key, range(seeds))
            ),
            strict=True,
        )
        errors = np.array([one.probability / truth - 1 for one in found])
        covered = sum(one.interval[0] <= truth <= one.interval[1] for one in found)
        doubted = sum(one.verdict != "estimated" for one in found)
        print(
            f"| {name} | {truth:.0e} | {np.sqrt(np.mean(errors**2)):.1%} "
            f"| {np.abs(errors).max():.1%} | {covered} | {doubted} | {found[0].runs:,} "
            f"| {np.median(seconds):.2f} |",
            flush=True,
        )
    options |= {"runs": ORDINARY // 10, "record": "summary"}
    tenths = [timed(ft.simulate, *parts, uniform, *points, **options)[1] for _ in range(11)]
    print(f"\n{ORDINARY:,} ordinary runs, in ten calls: {sum(tenths[1:]):.2f} CPU s.", flush=True)


def compare_the_beam_with_an_enumeration(problems, steps=14):
    print(
        f"\n{problems} random pools of 20 rows in d = 4, and {steps} steps. Distances are medians"
    )
    print("over the pools, as multiples of the worst of all the sequences of ends.\n")
    print("| student | one step ahead | beam | beams that find the worst ends | after the polish |")
    print("|---" * 5 + "|")
    for name, transform, low, high in (
        ("momentum", optax.sgd(1.0, momentum=0.9), 0.02, 0.2),
        ("Adam", optax.adam(1.0), 0.05, 0.4),
    ):
        student, shares = ft.students.Optax(ft.losses.squared, transform), []
        bits = np.arange(2**steps)[:, None] >> np.arange(steps) & 1
        every = ft.rates.Given(np.where(bits, high, low))
        for rng in map(np.random.default_rng, range(problems)):
            x, target = np.float32(rng.normal(size=(20, 4))), np.float32(rng.normal(size=4))
            parts = ft.teachers.Minimax(low, high, ft.examples.Pool(x, x @ target)), student
            points = np.zeros_like(target), target
            runs = ft.simulate(*parts, every, *points, steps=steps, record="summary")
            beam = ft.worst_rates(*parts, low, high, *points, steps=steps, budget=2**12)
            found = beam.one_step_distance[-1], beam.ends_distance, beam.final_distance
            shares.append(np.array(found) / float(runs.final_distance.max()))
        one_step, ends, polished = np.median(shares, axis=0)
        exact = sum(share > 1 - 1e-4 for _, share, _ in shares)
        print(f"| {name} | {one_step:.2f} | {ends:.2f} | {exact} | {polished:.2f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=50, help="for each probability")
    parser.add_argument("--pools", type=int, default=10, help="for each student")
    asked = parser.parse_args()
    logging.disable(logging.WARNING)  # the table counts the verdicts
    if asked.seeds:
        compare_with_the_gamma_law(asked.seeds)
    if asked.pools:
        compare_the_beam_with_an_enumeration(asked.pools)
