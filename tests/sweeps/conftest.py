import pytest

from fuzzy_teach_jax.sweeps.plan import make_plan


@pytest.fixture
def plan_of(tmp_path):
    """The plan of a config's text, with any other files it needs beside it."""

    def plan(text, **files):
        for name, content in {"config_toml": text, **files}.items():
            (tmp_path / ".".join(name.rsplit("_", 1))).write_bytes(content.encode())
        return make_plan(tmp_path / "config.toml")

    return plan
