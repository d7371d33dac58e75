import gc
import os
from pathlib import Path

import jax
import pytest
from hypothesis import HealthCheck, settings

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
    # Workers, and commands that the tests start, then compile each program once between them.
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(config.rootpath / ".jax_cache"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    jax.config.update("jax_compilation_cache_dir", os.environ["JAX_COMPILATION_CACHE_DIR"])
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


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
