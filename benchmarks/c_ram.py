"""A window model within a RAM budget, as its C runs: python -m benchmarks.c_ram LOGS_FOLDER

It needs tests/devices/setup_cortex_m.sh to have run. The model learns the six activities of the postures log.
Accuracy is that of the compiled C on the test windows. The other figures are an emulated Cortex-M4F's.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.common import print_table
from elmedge.data.formats.options import ReadOptions
from elmedge.data.formats.table import open_table
from elmedge.data.infer.roles import Roles
from elmedge.data.loading import bind_table, load_dataset
from elmedge.recipe import Recipe
from elmedge.training import fit_model
from elmedge_exporters.c.check import find_compiler, run_source
from tests.devices.costed import estimated_and_measured, stated_and_measured_memory, write_c

ROLES = Roles(("activity",), window=200, stride=25, series="exp", group="subject")
FLASH, RAM = 32 * 1024, 6 * 1024


def without_transitions(log, scratch):
    frame = pd.read_csv(log)
    frame["activity"] = frame["activity"].mask(frame["activity"].str.contains("_TO_", na=False))
    frame.to_csv(path := scratch / log.stem, index=False)
    return open_table([str(path)], ReadOptions())


def measure(train, features, truth, seed, scratch):
    model = fit_model(train, Recipe(seed=seed, max_flash=FLASH, max_ram=RAM))
    lowered, code = write_c(model, scratch)
    answers = run_source(code, find_compiler(), lowered.front.as_received(features)).statuses
    _, (flash, instructions) = estimated_and_measured(model, scratch)
    stated, measured = stated_and_measured_memory(model, scratch)
    figures = flash, int(instructions), measured.owned["stream"], max(measured.stacks.values()), measured.total
    return [seed, lowered.front.input_type, round(100 * np.mean(answers == truth), 2), *figures, stated.total]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, threadpool_limits(1):
        scratch = Path(name)
        with without_transitions(options.logs / "postures-train.csv.gz", scratch) as table:
            train = load_dataset(table, ROLES)[0]
        with without_transitions(options.logs / "postures-test.csv.gz", scratch) as table:
            blocks = list(bind_table(table, train.schema).datasets())
        features, truth = (np.concatenate([getattr(block, key) for block in blocks]) for key in ("features", "targets"))
        rows = [measure(train, features, truth, seed, scratch) for seed in range(options.seeds)]
    print_table(["seed", "input", "accuracy", "flash", "instructions", "stream", "stack", "RAM", "stated RAM"], rows)


if __name__ == "__main__":
    main()
