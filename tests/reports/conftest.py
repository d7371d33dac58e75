import numpy as np
import pytest

import fuzzy_teach_jax as ft

MINIMAX, SQUARED = ft.teachers.Minimax(0.1, 0.5), ft.students.SGD(ft.losses.squared)
UNIFORM = ft.rates.Uniform(0.1, 0.5)


@pytest.fixture(scope="session")
def ends():
    """The starts of 40 runs in d = 3, and their target."""
    rng = np.random.default_rng(0)
    return rng.normal(size=(40, 3)).astype("f4"), np.array([0.5, -1, 0.25], "f4")


@pytest.fixture(scope="session")
def teach(ends):
    """The full record of those runs. Calls that differ only in numbers share a program."""

    def call(teacher=MINIMAX, rates=UNIFORM, w0=ends[0], target=ends[1], tol=0.01):
        measures = {"rate": first_weight}  # named like a field of the record
        options = {"steps": 12, "tol": tol, "record": "full", "measures": measures}
        return ft.simulate(teacher, SQUARED, rates, w0, target, **options)

    return call


def first_weight(student, w):
    return w[0]


@pytest.fixture(scope="session")
def runs(teach):
    return teach()


@pytest.fixture(scope="session")
def classrooms(ends):
    starts, target = ends[0][:12].reshape(3, 4, 3), ends[1]
    teacher = ft.teachers.Classroom(0.1, 0.5)
    return ft.teach_classroom(
        teacher, SQUARED, UNIFORM, starts, target, steps=30, tol=0.05, record="full"
    )


@pytest.fixture(scope="session")
def rows():
    x = np.random.default_rng(1).normal(size=(9, 2)).astype("f4")
    return x, np.where(x[:, 0] > 0, 1, -1).astype("f4")


@pytest.fixture(scope="session")
def from_pool(rows):
    """Mini-batches of 2 rows, shown to a logistic student with an intercept."""
    teacher = ft.teachers.Random(ft.examples.Batch(ft.examples.Pool(*rows), 2))
    student = ft.students.SGD(ft.losses.logistic, intercept=True)
    return ft.simulate(teacher, student, UNIFORM, [0.0, 1, 0], [2.0, 0, 1], steps=6, record="full")
