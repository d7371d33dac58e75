import pytest

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.sweeps.plan import make_plan


@pytest.fixture
def config_of(tmp_path):
    """The path of a config with this text, and any other files it needs beside it."""

    def write(text, **files):
        for name, content in {"config_toml": text, **files}.items():
            (tmp_path / ".".join(name.rsplit("_", 1))).write_bytes(content.encode())
        return tmp_path / "config.toml"

    return write


@pytest.fixture
def plan_of(config_of):
    return lambda text, **files: make_plan(config_of(text, **files))


@pytest.fixture
def sweep_of(config_of):
    return lambda text, **options: ft.sweep(config_of(text), **options)
