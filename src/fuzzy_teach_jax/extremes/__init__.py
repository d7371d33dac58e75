"""How bad teaching can get: the worst sequence of rates, and the far tail under random ones."""

from .results import TailProbability, WorstRates
from .tail import tail_probability
from .worst import worst_rates

__all__ = ["TailProbability", "WorstRates", "tail_probability", "worst_rates"]
