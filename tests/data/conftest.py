import pytest
from threadpoolctl import threadpool_limits

from fuzzy_teach_jax.data import load


@pytest.fixture
def read(tmp_path):
    """`load` on a file with the given content, and no suffix to go by."""

    def read(content, *arguments, **options):
        path = tmp_path / "rows"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load(path, *arguments, **options)

    return read


@pytest.fixture(scope="module")
def one_blas_thread():
    """On busy cores, threads make small products many times slower."""
    with threadpool_limits(1):
        yield
