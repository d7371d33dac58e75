"""`python -m fuzzy_teach_jax` is the command, for where `fuzzy-teach` is not on the path."""

from .cli import app

if __name__ == "__main__":
    app(prog_name="fuzzy-teach")
