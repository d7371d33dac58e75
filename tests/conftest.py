import gc
import os
from pathlib import Path

import jax
import pytest
from hypothesis import HealthCheck, settings

from fuzzy_teach_jax.cli import cache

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


def pytest_addoption(parser):
    parser.addoption(
        "--quick",
        action="store_true",
        help="leave out the slow cases",
    )
    parser.addoption("--slow", action="store_true", help="run only what --quick leaves out")


def pytest_configure(config):
    gc.set_threshold(200_000, 20, 100)  # tracing makes millions of objects that stay alive
    # The folder is outside the clone, so that a clean checkout compiles only what has changed.
    cache.set_up(True, name="fuzzy-teach-jax-tests")


def pytest_collection_modifyitems(config, items):
    only_slow = config.getoption("--slow")
    if only_slow or config.getoption("--quick"):
        config.hook.pytest_deselected(items=[item for item in items if is_slow(item) != only_slow])
        items[:] = [item for item in items if is_slow(item) == only_slow]


def is_slow(item):
    """`slow` marks every case, `slow(*words)` those named, and `slow(but=words)` the others."""
    if (mark := item.get_closest_marker("slow")) is None:
        return False

    def is_named(words):
        return any(word in item.callspec.id for word in words)

    return is_named(mark.args) if mark.args else not is_named(mark.kwargs.get("but", ()))


@pytest.fixture(autouse=True)
def strict_broadcasting():
    with jax.numpy_rank_promotion("raise"):
        yield


@pytest.fixture(autouse=True)
def cache_settings_are_kept():
    """They are part of each entry's key, so a change would make all later tests compile anew."""

    def current():
        both = jax.config.values | dict(os.environ)
        return {name: value for name, value in both.items() if "compilation_cache" in name.lower()}

    before = current()
    yield
    assert current() == before


@pytest.fixture(autouse=True)
def room_to_compile():
    """The tests' own `jit`s would use up the 65,530 memory maps that Linux allows a process."""
    maps = Path("/proc/self/maps")
    if maps.exists() and maps.read_bytes().count(b"\n") > 45_000:
        jax.clear_caches()
        gc.collect()


@pytest.fixture
def x64():
    """Allow float64. Float32 inputs still run in float32."""
    with jax.enable_x64(True):
        yield


@pytest.fixture
def compilations():
    """The name of each program that goes to the compiler, or to its persistent cache."""
    found = []

    def note(event, seconds, fun_name="", **_):
        if event.endswith("backend_compile_duration"):
            found.append(fun_name)

    jax.monitoring.register_event_duration_secs_listener(note)
    yield found
    jax.monitoring.unregister_event_duration_listener(note)
