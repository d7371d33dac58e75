import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.claims import Claim
from fuzzy_teach_jax.cli import app


@pytest.mark.slow
def test_reproduce_passes_and_then_fails_with_a_broken_teacher(tmp_path, monkeypatch):
    def reproduce():
        return CliRunner().invoke(
            app, ["reproduce", "--out", str(tmp_path)], catch_exceptions=False
        )

    sound = reproduce()
    table = pd.read_csv(tmp_path / "claims.csv")
    assert sound.exit_code == 0
    assert set(table["verdict"]) == {"holds", "wrong as printed"}
    for source in ("Theorem 1", "Lemma 2", "Lemma 3", "Theorem 4", "Theorem 5", "§1.1", "§1.2"):
        assert "holds" in set(table["verdict"][table["source"] == source])
    assert "as printed: any L ≥ 0 will do" in sound.stdout

    # The teacher now takes U to be one percent higher than it was told.
    build = ft.teachers.Minimax.__init__
    monkeypatch.setattr(
        ft.teachers.Minimax,
        "__init__",
        lambda self, low, high, *rest: build(self, low, 1.01 * high, *rest),
    )
    broken = reproduce()
    table = pd.read_csv(tmp_path / "claims-2.csv")
    assert broken.exit_code == 1
    assert "FAILS" in broken.stdout
    failed = set(table["source"][table["verdict"] == "FAILS"])
    assert {"Lemma 2", "Lemma 3", "Theorem 5", "several outputs"} <= failed
    assert {"§2", "Eq. 6", "schedules", "exams"} <= failed
    assert "FAILS" not in set(table["verdict"][table["source"] == "Theorem 4"])  # another teacher


@pytest.mark.parametrize(
    ("relation", "measured", "shown", "verdict"),
    [
        ("=", [1.05, 0.92], 0.92, "holds"),
        ("=", [1, 1.2], 1.2, "FAILS"),
        ("≤", [0, 1.05], 1.05, "holds"),
        ("≥", [9, 0.8], 0.8, "FAILS"),
        ("≤", [0, np.nan], np.nan, "FAILS"),
    ],
)
def test_a_claim_stands_or_falls_with_its_worst_run(relation, measured, shown, verdict):
    claim = Claim.worst_of("", "", 1, measured, 0.1, relation)
    assert (claim.measured, claim.verdict) == (pytest.approx(shown, nan_ok=True), verdict)


def test_a_counterexample_that_does_not_happen_is_a_failure():
    assert Claim("", "", 1, 2, 0, printed="something").verdict == "FAILS"
