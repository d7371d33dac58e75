import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.losses import Huber, Power, absolute, hinge, logistic, squared


@pytest.mark.parametrize(
    ("loss", "prediction", "label", "value", "slope"),
    [
        (squared, 3.0, 1.0, 2.0, 2.0),
        (absolute, -1.0, 2.0, 3.0, -1.0),
        (absolute, 2.0, 2.0, 0.0, 0.0),
        (Power(3), -1.0, 1.0, 8 / 3, -4.0),
        (Power(1), 1.0, 1.0, 0.0, 0.0),
        (Power(0.5), 1.0, 1.0, 0.0, 0.0),
        (Huber(2), 1.5, 0.0, 1.125, 1.5),
        (Huber(2), 0.0, 0.0, 0.0, 0.0),
        (Huber(2), -5.0, 0.0, 8.0, -2.0),
        (hinge, 0.25, -1.0, 1.25, 1.0),
        (hinge, 1.0, 1.0, 0.0, -1.0),
        (hinge, 1.5, 1.0, 0.0, 0.0),
        (logistic, 0.0, 1.0, np.log(2), -0.5),
        (logistic, 1000.0, -1.0, 1000.0, 1.0),
    ],
)
def test_values_and_slopes_worked_by_hand(loss, prediction, label, value, slope):
    prediction = jnp.float32(prediction)
    assert_allclose(loss(prediction, label), value, rtol=1e-6)
    assert_allclose(jax.grad(loss)(prediction, label), slope, rtol=1e-6)
    assert_allclose(ft.students.SGD(loss).slope(prediction, label), slope, rtol=1e-6)


@pytest.mark.parametrize("make", [Power, Huber])
@pytest.mark.parametrize("value", [0, -1, np.nan, np.inf, "2", True, np.ones(2)])
def test_bad_parameters_are_refused(make, value):
    with pytest.raises(ValueError, match=r"^(p|delta) "):
        make(value)
