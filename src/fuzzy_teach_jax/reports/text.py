"""Keeping users' names as text. In HTML, the template engine does it."""

import re

_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi"
_MORE_GREEK = "pi rho varsigma sigma tau upsilon phi chi psi omega"
_CAPITALS = "Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
_SYMBOLS = dict(
    zip(
        "αβγδεζηθικλμνξπρςστυφχψωΓΔΘΛΞΠΣΦΨΩ±≤≥≈∞×ℓ‖",
        f"{_GREEK} {_MORE_GREEK} {_CAPITALS} pm leq geq approx infty times ell Vert".split(),
        strict=True,
    )
)
_LATEX = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "&%$#_{}"},
        **{sign: f"{{{sign}}}" for sign in "[*"},  # after \\ they would be its options
        **{sign: f"$\\{name}$" for sign, name in _SYMBOLS.items()},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "–": "--",
        "−": "$-$",
    }
)


def literal(text: str) -> str:
    """A user's name, which Matplotlib must not read as mathematics."""
    return text.replace("$", r"\$")


def for_spreadsheets(text: str) -> str:
    """With an apostrophe before what would be read as a formula."""
    return f"'{text}" if re.match(r"[\t\r]|\s*[=+\-@]", text) else text


def for_latex(text: str) -> str:
    """On one line, with no command, and with no two hyphens joined into a dash."""
    pieces = re.split(r"(?<=-)(?=-)", " ".join(text.split()))
    return "{}".join(piece.translate(_LATEX) for piece in pieces)
