"""Keeping users' names as text."""


def literal(text: str) -> str:
    """A user's name, which Matplotlib must not read as mathematics."""
    return text.replace("$", r"\$")
