"""The method for signals: pools of random filters and of nodes on a window's statistics, kept frugally."""

from typing import cast

import numpy as np

from elmedge.methods.candidates import Ensemble, Setting
from elmedge.methods.folds import folds_of_versions
from elmedge.methods.frugal import choose_frugally
from elmedge.methods.pools import Pool, Search
from elmedge.methods.sound import choose_for_sound
from elmedge.nodes.windows import draw_filters, draw_on_summary, intervals_for, spectrum_for
from elmedge_runtime.model.mel import mel_of
from elmedge_runtime.model.schema import Windowing
from elmedge_runtime.model.summaries import Intervals, Spectrum

_PARTS = 5
_FILTERS, _UPDATABLE_FILTERS, _FEWEST_FILTERS = 512, 192, 8
# A filter takes few bytes and much work, so a size alone would let a small device be given a slow model.
_BYTES_FOR_A_FILTER = 256
_SUMMARY_NODES, _FEWEST_SUMMARY_NODES = (200, 1_200), 16
# Filters are seldom beaten on cut-out events, so a few cases that favour another member are more likely to be luck.
_FILTERS_TRUST = 30
_LEVELS, _TRENDS = Intervals(1, ("deviation", "roughness")), Intervals(1, ("mean", "slope"))


def choose_for_windows(setting: Setting) -> Ensemble:
    if mel := mel_of(setting.rows.schema):
        return choose_for_sound(setting, mel)
    rng = np.random.default_rng(setting.recipe.seed)
    search = Search(setting, folds_of_versions(setting.rows, setting.versions, _PARTS, rng), rng)
    _, channels, length = setting.examples.inputs.shape
    summaries: dict[str, Spectrum | Intervals] = {
        "spectrum": spectrum_for(channels, length),
        "levels": _LEVELS,
        "trends": _TRENDS,
    }
    # Where windows slide along a log, an event is as likely in one part of them as in another.
    aligned = setting.rows.ends is None or cast(Windowing, setting.rows.schema.window).stride >= length
    if aligned:
        summaries["intervals"] = intervals_for(channels, length)
    setting.progress("drawing filters", 0.0)
    pools = [_filters(search, aligned), *(_on_summary(search, name, summary) for name, summary in summaries.items())]
    return choose_frugally(search, pools)


def _filters(search: Search, aligned: bool) -> Pool:
    recipe, windows = search.setting.recipe, search.setting.examples.inputs
    layer, most = draw_filters(windows, _FILTERS, search.rng), _FILTERS
    trust = _FILTERS_TRUST if aligned else 0
    if recipe.updatable:  # A class that is taught later may need what only filters see.
        most, trust = _UPDATABLE_FILTERS, max(trust, search.independent)
    if recipe.max_size:
        most = min(most, max(1, recipe.max_size // _BYTES_FOR_A_FILTER))
    return Pool("filters", layer(windows).reshape(len(windows), _FILTERS, -1), layer.take, _FEWEST_FILTERS, trust, most)


def _on_summary(search: Search, name: str, summary: Spectrum | Intervals) -> Pool:
    statistics = summary(search.setting.examples.inputs)
    layer = draw_on_summary(summary, statistics, int(np.clip(len(statistics) // 3, *_SUMMARY_NODES)), search.rng)
    return Pool(name, layer.nodes(statistics)[..., None], layer.take, _FEWEST_SUMMARY_NODES)
