"""Text for figures, LaTeX and spreadsheets. In HTML, the template engine does the escaping.

Labels and captions are *marked* as Matplotlib reads them: mathematics lies between dollar signs,
and a dollar sign of the user's has a backslash before it.
"""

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
_LATEX_MATHEMATICS = str.maketrans(
    {sign: f"\\{name} " for sign, name in (_SYMBOLS | {"⟨": "langle", "⟩": "rangle"}).items()}
    | {"−": "-", "′": "'"}
)
_PLAIN = {
    "_t": "ₜ",
    "^t": "ᵗ",
    "_0": "₀",
    "^*": "*",
    r"^{\!*}": "*",
    "^2": "²",
    "\\,": " ",
    "\\Vert ": "‖",
}
_DOLLAR = re.compile(r"(?<!\\)\$")


def literal(text: str) -> str:
    """A user's name, which Matplotlib must not read as mathematics."""
    return text.replace("$", r"\$")


def pieces(marked: str) -> list[str]:
    """Words and mathematics in turn, beginning with words."""
    return _DOLLAR.split(marked)


def as_plain(marked: str) -> str:
    """For a terminal or a page."""

    def plain(formula: str) -> str:
        for written, sign in _PLAIN.items():
            formula = formula.replace(written, sign)
        return formula

    parts = enumerate(pieces(marked))
    return "".join(plain(part) if n % 2 else part.replace(r"\$", "$") for n, part in parts)


def as_latex(marked: str) -> str:
    """With the words escaped and the mathematics kept."""
    parts = enumerate(pieces(" ".join(marked.split())))
    return "".join(
        f"${part.translate(_LATEX_MATHEMATICS)}$" if n % 2 else _escaped(part.replace(r"\$", "$"))
        for n, part in parts
    )


def wrapped(marked: str, width: int) -> str:
    """On lines of about `width` letters, none of which ends inside a formula."""
    lines = [""]
    for word in marked.split():
        is_open = len(pieces(lines[-1])) % 2 == 0 or word == "=" or lines[-1].endswith("=")
        if not lines[-1] or is_open or len(as_plain(f"{lines[-1]} {word}")) <= width:
            lines[-1] = f"{lines[-1]} {word}".lstrip()
        else:
            lines.append(word)
    return "\n".join(lines)


def listed(phrases: list[str]) -> str:
    """As in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def for_spreadsheets(text: str) -> str:
    """With an apostrophe before what would be read as a formula."""
    return f"'{text}" if re.match(r"[\t\r]|\s*[=+\-@]", text) else text


def for_latex(text: str) -> str:
    """On one line, with no command, and with no two hyphens joined into a dash."""
    return _escaped(" ".join(text.split()))


def _escaped(text: str) -> str:
    return "{}".join(part.translate(_LATEX) for part in re.split(r"(?<=-)(?=-)", text))
