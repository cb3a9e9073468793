"""What the search of windows believes before it sees the held-out rows, which are often too few to settle it.

`python -m benchmarks.priors` trains with each of these taken out, or set to other values. That is how to fit one again.
A trust is in held-out cases. A hedge or a growth is a share of the trust in all of them.
"""

FILTERS_TRUST = 30
"""Filters are seldom beaten on cut-out events, so a few cases that favour another member are likelier to be luck."""
FILTERS_GROWTH, SLIDING_FILTERS_GROWTH = 1.3, 1.8
"""More filters nearly always help a classifier a little, by less than folds can show."""
SLIDING_GROWTH = 0.5
"""A log's few recordings make its folds a rough guide to size, and nodes on statistics cost little."""
LATEST_GROWTH = -0.5
"""A long linear path fits the habits of one season, so each further step must clearly earn its place."""
TIED_TRUST = 2.0
"""In a member that ties with the best. On new data, any of them may be the one that holds."""
BROAD_HEDGE, NARROW_HEDGE = 0.8, 0.05
"""The same for later recordings, which differ in ways that no fold shows. One on few statistics is sooner misled."""
RECORDINGS_SLACK = 0.2
"""The log-loss, over all held-out recordings, that a heavier ridge may cost where every ridge is all but perfect."""
SURE_LOSS = 0.1
"""Added to a log-loss before it is compared, since halving one that is near zero changes no answer."""
PRICE, PRICE_OF_SOUND, PRICE_IN_A_BUDGET = 0.24, 0.02, 0.01
"""The share of its loss that an ensemble must save, for each factor of e on what it spends."""
