"""The report's card for sound: mel frames over the model's answers."""

import numpy as np
from matplotlib.axes import Axes

from elmedge.evaluation.clips import Spectrogram
from elmedge.reports.charts import RED, chart, draw_answers
from elmedge.reports.page import Html, card
from elmedge_runtime.model.anomalies import THRESHOLD
from elmedge_runtime.model.schema import Schema


def spectrogram_card(sound: Spectrogram, schema: Schema) -> Html:
    caption = f"The start of {len(sound.starts):,} of the sounds. Each answer stands in the middle of its window."
    return card("The sound and its answers", caption, Html(_spectrogram_chart(sound, schema)), wide=True)


@chart
def _spectrogram_chart(axes: Axes, sound: Spectrogram, schema: Schema) -> None:
    classes, (frames, bands) = len(schema.classes), sound.logs.shape
    lower, seconds = 1.0 + 0.14 * min(classes or 8, 16), frames / sound.frames_a_second
    axes.figure.set(size_inches=(10.5, 2.4 + lower))
    extent = (0, seconds, -0.5, bands - 0.5)
    axes.imshow(sound.logs.T, cmap="magma", aspect="auto", origin="lower", extent=extent, interpolation="none")
    axes.vlines(sound.starts[1:] / sound.frames_a_second, *extent[2:], color="white", linewidth=0.8)
    ticks = np.linspace(0, bands - 1, 5).round().astype(int)
    axes.set_yticks(ticks, [f"{hertz:,.0f}" for hertz in sound.band_hertz[ticks]])
    axes.set(ylabel="Hz")
    axes.grid(False)
    below = draw_answers(
        axes, (1.8, lower), sound.places / sound.frames_a_second, sound.truth, sound.predicted, schema.classes
    )
    below.set(xlabel="seconds")
    if schema.task == "anomaly":
        below.axhline(THRESHOLD, color=RED, linestyle="--", linewidth=1)
        below.set(ylabel="score")
