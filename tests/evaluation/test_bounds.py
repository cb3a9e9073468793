"""A rate of false events comes with the bound that the data supports."""

import pytest
from scipy.stats import poisson

from elmedge.events.bounds import upper_bound
from elmedge.reports.events import describe_false


@pytest.mark.parametrize("count", [0, 1, 7, 300])
def test_a_greater_mean_would_seldom_give_so_few(count):
    assert poisson.cdf(count, upper_bound(count)) == pytest.approx(0.05)


def test_two_quiet_minutes_do_not_show_that_there_are_no_false_events():
    assert describe_false(0, 12_000, 100.0) == "0 false in 2 minutes (under 90 an hour with 95% confidence)"
    assert "(1 in 10,000 rows, and under 4.7 in 10,000 rows with" in describe_false(1, 10_000, 0.0)
