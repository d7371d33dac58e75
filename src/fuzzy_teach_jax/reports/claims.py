"""The table of claims."""

from collections import Counter
from dataclasses import asdict

import pandas as pd
from rich.table import Table
from rich.text import Text

from ..claims import Claim
from ..claims.setup import HIGH, LOW
from .sheets import terminal_table

_STYLES = {"holds": "green", "wrong as printed": "yellow", "FAILS": "bold red"}


def claims_table(claims: list[Claim]) -> Table:
    """A row per claim. One that is wrong as printed quotes the source above its counterexample."""
    table = terminal_table()
    table.add_column("source")
    table.add_column("claim", max_width=72)
    for heading in ("predicted", "measured", "tolerance"):
        table.add_column(heading, justify="right", vertical="bottom")
    table.add_column("verdict", vertical="bottom")
    for last, claim in zip([None, *claims], claims, strict=False):
        statement = f"counterexample: {claim.statement}" if claim.printed else claim.statement
        if claim.printed and not (last and last.printed == claim.printed):
            statement = f"as printed: {claim.printed}\ncorrected: {claim.corrected}\n{statement}"
        relation = "" if claim.relation == "=" else f"{claim.relation} "
        numbers = (
            f"{relation}{claim.predicted:.7g}",
            f"{claim.measured:.7g}",
            f"{claim.tolerance:.2g}",
        )
        verdict = Text(claim.verdict, _STYLES[claim.verdict])
        table.add_row(*map(Text, (claim.source, statement, *numbers)), verdict)
    return table


def claims_summary(claims: list[Claim]) -> str:
    count = Counter(claim.verdict for claim in claims)
    return (
        f"L = {LOW}, U = {HIGH}, in float64. A row shows the run farthest from passing.\n"
        f"{len(claims)} claims: {count['holds']} hold, {count['wrong as printed']} are wrong as "
        f"printed and their counterexamples hold, {count['FAILS']} fail."
    )


def claims_frame(claims: list[Claim]) -> pd.DataFrame:
    """The same as data, with every digit."""
    frame = pd.DataFrame([asdict(claim) | {"verdict": claim.verdict} for claim in claims])
    # A spreadsheet would take a lone "=" for the start of a formula.
    return frame.replace({"relation": {"=": "equal", "≤": "at most", "≥": "at least"}})
