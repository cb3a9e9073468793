"""The pools for sound: two shapes of receptive field and nodes on band statistics, solved on altered copies too."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from elmedge.dataset import Dataset
from elmedge.examples.sound_copies import altered, shifted, with_noise
from elmedge.nodes.receptive import draw_fields, patches_for
from elmedge.nodes.windows import draw_on_summary
from elmedge.search import priors
from elmedge.search.candidates import Ensemble, Setting
from elmedge.search.frugal import choose_frugally
from elmedge.search.pools import Draw, Pool, Search
from elmedge.validation.folds import Fold, held_rows, make_folds, with_everything
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.bands import Bands, band_statistics
from elmedge_runtime.model.linear import Linear
from elmedge_runtime.model.mel import BANDS, Frames, Mel
from elmedge_runtime.model.model import Member
from elmedge_runtime.model.parts import Layer
from elmedge_runtime.model.receptive import NODES, Fields

_PARTS = 5
_ENOUGH_HELD, _ENOUGH_GROUPS = 1_400, 20
_DRAWN_FIELDS, _MOST_FIELDS, _FEWEST_FIELDS = 400, 300, 12
_BAND_NODES, _FEWEST_BAND_NODES = 400, 32
_COPIED_FRAMES, _MOST_COPIES = 200_000, 3
"""Each kind of copy is made as often as fits in so many frames, and at least once."""
_NOISY_WEIGHT = 0.6
"""Of a window's noisy copies together, against its own. Its shifted copies together weigh as it does."""

Copies = Sequence[tuple[Frames, float]]


def choose_for_sound(setting: Setting, mel: Mel) -> Ensemble:
    rng, setting = np.random.default_rng(setting.recipe.seed), _with_work_limited(setting, mel)
    search = Search(setting, _enough_folds(setting.rows, rng), rng, priors.PRICE_OF_SOUND)
    setting.progress("making altered copies", 0.0)
    frames, (noisy, moved), pools = Frames.of(setting.examples.inputs), _copies(setting, mel, rng), []

    def draw(take: Callable[[Ints], Layer], nodes: Callable[[Frames], Floats], unit_size: int) -> Draw:
        hidden = [nodes(of).reshape(len(of.levels), -1, unit_size) for of, _ in [(frames, 1), *noisy, *moved]]
        return Draw(take, hidden[0], list(zip(hidden[1:], (weight for _, weight in [*noisy, *moved]), strict=True)))

    def add(pool: Pool) -> None:
        """Shifted copies count only if they help, as pitch may be what is asked for."""
        unmoved = replace(pool, draws=[each._replace(copies=each.copies[: len(noisy)]) for each in pool.draws])
        pools.append(min(unmoved, pool, key=search.loss_of_all))

    for i, patch in enumerate(patches_for(frames.levels.shape[1])):
        setting.progress("drawing fields", 0.05 + 0.1 * i)
        # Each fold draws its own, since a field is fitted to its class, and would flatter the windows it came from.
        layers = (
            draw_fields(frames.take(fold.train), setting.rows.strata[fold.train], mel, patch, _DRAWN_FIELDS, rng)
            for fold in with_everything(search.folds, len(setting.rows))
        )
        draws = [draw(layer.take, layer.nodes, NODES) for layer in layers]
        add(Pool("fields", draws, _FEWEST_FIELDS, most=_MOST_FIELDS))
    bands = draw_on_summary(Bands(mel.rate), band_statistics(frames), _BAND_NODES, rng)
    add(Pool("bands", [draw(bands.take, lambda of: bands.nodes(band_statistics(of)), 1)], _FEWEST_BAND_NODES))
    return choose_frugally(search, pools)


def _copies(setting: Setting, mel: Mel, rng: np.random.Generator) -> tuple[Copies, Copies]:
    """Those under noise, or in rooms over any background; and those that are shifted in time and pitch."""
    power, schema = setting.examples.inputs, setting.rows.schema
    count = int(np.clip(_COPIED_FRAMES // power[..., 0].size, 1, _MOST_COPIES))
    noisy = [with_noise(power, mel, rng) for _ in range(count)]
    if schema.events.background:
        background = power[schema.marked(schema.events.background)[setting.rows.targets]].reshape(-1, BANDS)
        noisy += [altered(power, background, mel, rng) for _ in range(count if len(background) else 0)]
    moved = [(Frames.of(shifted(power, mel, rng)), 1 / count) for _ in range(count)]
    return [(Frames.of(copy), _NOISY_WEIGHT / count) for copy in noisy], moved


def _enough_folds(rows: Dataset, rng: np.random.Generator) -> list[Fold]:
    """Fields are drawn afresh for each fold, which is slow, so the last folds are left out if the first hold enough."""
    folds = make_folds(rows, _PARTS, rng)
    for count in range(2, len(folds)):
        held = held_rows(folds[:count])
        if len(held) >= _ENOUGH_HELD and (rows.groups is None or len(np.unique(rows.groups[held])) >= _ENOUGH_GROUPS):
            return folds[:count]
    return folds


def _with_work_limited(setting: Setting, mel: Mel) -> Setting:
    """A field takes few bytes and much work, so flash alone would let a small device be given a slow model.

    Beyond the least model's, each frame may then take one instruction for each byte of flash.
    """
    recipe, schema = setting.recipe, setting.rows.schema
    if not recipe.max_flash or recipe.max_instructions or schema.window is None:
        return setting
    patch, ones = patches_for(mel.count(schema.window.length))[0], np.ones((1, NODES))
    layer = Fields(mel, patch, np.ones((1, patch.width), np.int64), ones[:, 0], ones[:, 0], ones, ones)
    least = setting.budget.instructions([Member(layer, Linear.of(np.zeros((NODES + 1, schema.n_outputs))))])
    most = least + recipe.max_flash * schema.window.stride // mel.hop
    return replace(setting, budget=setting.budget.also_within(most))
