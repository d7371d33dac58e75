"""Users' own parts, as they are written at a first attempt."""

from collections.abc import Callable

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.examples import Example


class Walk(ft.rates.Rates):
    first: Callable = eqx.field(static=True, default=lambda: 0.0)
    returns: Callable = eqx.field(static=True, default=lambda rate, state: (rate, state))

    def init(self):
        return self.first()

    def draw(self, state, t, noise, outcome):
        rate = jnp.asarray(0.1 + (0 if state is None else state / 2), noise.dtype)
        return self.returns(rate, rate)


class Remembering(ft.teachers.Teacher):
    first: Callable = eqx.field(static=True, default=lambda: 0.0)
    returns: Callable = eqx.field(static=True, default=lambda x, y, state: (Example(x, y), state))

    def init(self, student, w, target):
        return self.first()

    def choose(self, state, student, w, target, key):
        return self.returns(jnp.array([1, 0], w.dtype), target[0], w[0])


class Forgetful(ft.students.Student):
    def update(self, state, w, example, rate):
        return w - rate * self.gradient(w, example)  # two entries, which would unpack


def teach(teacher=None, student=None, rates=None, dtype=np.float32, classroom=False):
    student = student or ft.students.SGD(ft.losses.squared)
    parts = teacher or Remembering(), student, rates or Walk()
    w0 = np.array([[1, 0]], dtype)
    return (ft.teach_classroom if classroom else ft.simulate)(*parts, w0, [0, 0], steps=3)


@pytest.mark.parametrize("classroom", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "first",
    [lambda: 0.0, lambda: jnp.zeros(()), lambda: np.float32(0)],
    ids=["Python", "float64", "float32"],
)
@pytest.mark.slow(but=["Python-float32"])
def test_a_state_may_start_in_any_precision(first, dtype, classroom, x64):
    runs = teach(Remembering(first), rates=Walk(first), dtype=dtype, classroom=classroom)
    assert runs.distance.dtype == dtype
    assert_allclose(runs.distance.ravel(), np.cumprod([1, 0.9, 0.85, 0.825]), rtol=1e-6)


def test_a_python_float_takes_the_run_s_precision(x64):
    parts = Remembering(), ft.students.SGD(ft.losses.squared), Walk()
    state = ft.init(*parts, np.ones(2, np.float32), [0, 0])
    assert [leaf.dtype for leaf in jax.tree.leaves(state.memories)] == [np.float32] * 2


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"rates": Walk(lambda: 0)}, r"Walk.draw .* int32\[\] became float32\[\]"),
        ({"rates": Walk(lambda: None)}, r"Walk.draw .* `init` returns, but None became .*float32"),
        ({"rates": Walk(returns=lambda rate, _: rate)}, r"Walk.draw .* pair \(rate, state\)"),
        ({"teacher": Remembering(lambda: jnp.zeros(2))}, r"float32\[2\] became float32\[\]"),
        ({"teacher": Remembering(returns=Example)}, r"Remembering.choose .* pair \(example, "),
        ({"teacher": Remembering(returns=lambda x, y, s: ((x, y), s))}, "Example.* not a tuple"),
        ({"student": Forgetful(ft.losses.squared)}, r"Forgetful.update .* pair \(w, state\)"),
    ],
)
@pytest.mark.parametrize("classroom", [False, True])
def test_a_slip_is_named_with_its_method(parts, message, classroom):
    with pytest.raises(ValueError, match=message):
        teach(**parts, classroom=classroom)
