"""What a search believes before it sees the held-out rows, which are often too few to settle it.

`python -m benchmarks.priors` trains with each of these taken out, or set to other values. That is how to fit one again.
A trust is in held-out cases. A growth is a share of the trust in all of them.
"""

FILTERS_TRUST = 30
"""Filters are seldom beaten on cut-out events, so a few cases that favour another member are likelier to be luck."""
FILTERS_GROWTH, SLIDING_FILTERS_GROWTH = 1.3, 1.8
"""More filters nearly always help a classifier a little, by less than folds can show."""
LATEST_GROWTH = -0.5
"""A long linear path fits the habits of one season, so each further step must clearly earn its place."""
TIED_TRUST = 2.0
"""In a member that ties with the best. On new data, any of them may be the one that holds."""
SURE_LOSS = 0.1
"""Added to a log-loss before it is compared, since halving one that is near zero changes no answer."""
PRICE, PRICE_OF_SOUND, PRICE_IN_A_BUDGET = 0.24, 0.02, 0.01
"""The share of its loss that an ensemble must save, for each factor of e on what it spends."""

# For tables. To fit one again, change it and run `python -m benchmarks.accuracy` with several seeds.
RULES_FOR_CLASSES, RULES_FOR_AMOUNTS = (6, 0.25), (7, 0.17)
"""A table's greatest depth, and the share of its step that it takes. A label tells less than a number, so it supports
fewer cells. Regression gains from short steps and a joint solution."""
RULES_LOG_ROWS_IN_CELL = 4.5
"""On few rows tables are shallower, so that a cell still has about 2 to this power of them."""
RULES_LEAST_GAIN, RULES_PATIENCE = 0.002, 25
"""Growth goes on to half as many tables again as last cut the held-out loss by this share, and so many more."""
DENSE_NODES_PER_ROOT, DENSE_MOST_NODES = 8, 900
"""The first member may have this many nodes for each square root of a row, more for many classes, up to a cap."""
DENSE_FEW_INPUTS = 20
"""On fewer inputs than this it may have more too: nodes are cheap there, and only local detail is left to learn."""
DENSE_REACH, DENSE_REACH_BEHIND_RULES = 1.4, 1.1
"""A member grows on while its loss is on course for this factor of its rivals'. Where rules lead, more dense nodes
seldom pay for their time."""
