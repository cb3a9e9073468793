"""The method for signals: pools of random filters and of nodes on a window's statistics, kept frugally."""

from dataclasses import replace
from typing import cast

import numpy as np

from elmedge.nodes.windows import draw_filters, draw_on_latest, draw_on_summary, floor_for, intervals_for, spectrum_for
from elmedge.search import priors
from elmedge.search.candidates import Ensemble, Setting
from elmedge.search.frugal import choose_frugally, most_promising
from elmedge.search.pools import Draw, Pool, Search
from elmedge.solvers.held_out import Sharing
from elmedge.validation.folds import folds_of_versions
from elmedge_exporters.layers.filters.integer import LEAST_INTEGER_FLOOR
from elmedge_exporters.layers.filters.pieces import shared_reads
from elmedge_runtime.model.filters import MAX_STEP
from elmedge_runtime.model.schema import Windowing
from elmedge_runtime.model.summaries import Intervals, Spectrum

_PARTS = 5
# A pool's units; the most that a member keeps of them unless a budget asks for more; and the fewest.
_FILTERS, _USUAL_FILTERS, _FEWEST_FILTERS = 768, 256, 8
_SUMMARY_NODES, _USUAL_SUMMARY_NODES, _FEWEST_SUMMARY_NODES = (200, 1_200), 400, 16
_UPDATABLE_FILTERS = 192
# Samples are averaged until about so many filters fit, at so many instructions a sample, or only so many are left.
_AMPLE_FILTERS, _FILTER_INSTRUCTIONS, _FEWEST_MEANS = 40, 50, 24
# A filter takes few bytes and much work, so a size alone would let a small device be given a slow model.
_BYTES_FOR_A_FILTER = 256
_LEVELS, _TRENDS = Intervals(1, ("deviation", "roughness")), Intervals(1, ("mean", "slope"))


def choose_for_windows(setting: Setting) -> Ensemble:
    windows, rng = setting.examples.inputs, np.random.default_rng(setting.recipe.seed)
    _, channels, length = windows.shape
    floor = floor_for(windows)
    if setting.recipe.arithmetic == "integer":
        floor = max(floor, LEAST_INTEGER_FLOOR)
    elif floor < LEAST_INTEGER_FLOOR:
        setting = replace(setting, budget=setting.budget.in_float())
    search = Search(setting, folds_of_versions(setting.rows, setting.versions, _PARTS, rng), rng, priors.PRICE)
    summaries: dict[str, Spectrum | Intervals] = {
        "spectrum": spectrum_for(channels, length),
        "levels": _LEVELS,
        "trends": _TRENDS,
    }
    if aligned := _are_aligned(setting):
        summaries["intervals"] = intervals_for(channels, length)
    setting.progress("drawing filters", 0.0)
    pools = [
        _best_filters(search, floor, aligned),
        *(_on_summary(search, *named) for named in summaries.items()),
    ]
    if setting.rows.schema.task == "regression":
        direct = draw_on_latest(windows)
        pools.append(
            Pool("latest", [Draw(direct.take, direct(windows)[..., None])], fewest=2, growth=priors.LATEST_GROWTH)
        )
    return choose_frugally(search, pools)


def _are_aligned(setting: Setting) -> bool:
    """Whether windows are cut-out events. Where they slide along a log, an event is as likely in any part of them."""
    rows, window = setting.rows, cast(Windowing, setting.rows.schema.window)
    if rows.ends is None or window.stride >= window.length:
        return True
    return rows.groups is not None and 2 * setting.versions * len(np.unique(rows.groups)) > len(rows)


def _best_filters(search: Search, floor: float, aligned: bool) -> Pool:
    """Where instructions allow few filters on every sample, more of them on the means of several may do better."""
    length, limit = search.setting.examples.inputs.shape[2], search.setting.recipe.max_instructions
    wanted = length * _FILTER_INSTRUCTIONS * _AMPLE_FILTERS / limit if limit else 1
    step = min(round(wanted), length // _FEWEST_MEANS, MAX_STEP)
    if step <= 1:
        return _filters(search, floor, aligned, 1)
    steps = {1, round(step / 2), step}
    return most_promising(search, [_filters(search, floor, aligned, step) for step in sorted(steps)])


def _filters(search: Search, floor: float, aligned: bool, step: int) -> Pool:
    recipe, windows = search.setting.recipe, search.setting.examples.inputs
    layer = draw_filters(windows, _FILTERS, search.rng, floor, step)
    most = 2 * _USUAL_FILTERS if search.setting.budget.limited else _USUAL_FILTERS
    trust, growth = 0, 0.0
    if search.setting.rows.schema.task == "classification":
        trust, growth = (priors.FILTERS_TRUST, priors.FILTERS_GROWTH) if aligned else (0, priors.SLIDING_FILTERS_GROWTH)
    if recipe.takes_new_classes:  # A class that is taught later may need what only filters see.
        most, trust = _UPDATABLE_FILTERS, max(trust, search.independent)
    if recipe.max_size:
        most = min(most, max(1, recipe.max_size // _BYTES_FOR_A_FILTER))
    hidden = layer(windows).reshape(len(windows), _FILTERS, -1)
    # Reading a mix takes about as long as `step` filters. Only where time is short is it worth weaker filters.
    reading = step if recipe.max_instructions else 0.3
    sharing = Sharing(shared_reads(layer, windows.shape[1], windows.shape[2] // step), reading)
    return Pool("filters", [Draw(layer.take, hidden)], _FEWEST_FILTERS, trust, most, sharing, growth)


def _on_summary(search: Search, name: str, summary: Spectrum | Intervals) -> Pool:
    statistics = summary(search.setting.examples.inputs)
    layer = draw_on_summary(summary, statistics, int(np.clip(len(statistics) // 3, *_SUMMARY_NODES)), search.rng)
    usual = _SUMMARY_NODES[0] if summary in (_LEVELS, _TRENDS) else _USUAL_SUMMARY_NODES
    most = None if search.setting.budget.limited else usual
    return Pool(name, [Draw(layer.take, layer.nodes(statistics)[..., None])], _FEWEST_SUMMARY_NODES, most=most)
