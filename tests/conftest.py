import os

import jax
import pytest
from hypothesis import HealthCheck, settings

from fuzzy_teach_jax import devices

# Several test processes may share one GPU.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def strict_broadcasting():
    with jax.numpy_rank_promotion("raise"):
        yield


@pytest.fixture(autouse=True)
def room_to_compile():
    devices.make_room_to_compile()


@pytest.fixture
def x64():
    """Allow float64. Float32 inputs still run in float32."""
    with jax.enable_x64(True):
        yield
