"""How many false events the data can rule out. Few of them in a short recording say little about their rate."""

from scipy.special import gammaincinv

CONFIDENCE = 0.95


def upper_bound(count: float) -> float:
    """The greatest mean of a Poisson count that seeing `count` leaves plausible: 3.0 for none, and 4.7 for one.

    Divided by the hours that were played, it is the rate that the data supports.
    """
    return float(gammaincinv(count + 1, CONFIDENCE))
