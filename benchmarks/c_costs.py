"""The estimates of flash, instructions and stack beside an emulated Cortex-M4F's figures, for fitting their constants.

python -m benchmarks.c_costs [REGEX]      prints each case of tests/devices/costed.py whose line the pattern is in
"""

import re
import sys
import tempfile
from pathlib import Path

from tests.devices.costed import estimated_and_measured, every_case, stated_and_measured_memory


def main(pattern=""):
    for name, (make, options) in every_case().items():
        if re.search(pattern, name):
            with tempfile.TemporaryDirectory() as folder:
                model = make()
                costs = zip(*estimated_and_measured(model, Path(folder), *options), strict=True)
                stated, measured = stated_and_measured_memory(model, Path(folder), *options)
            figures = dict(zip(("flash", "instructions"), costs, strict=True))
            figures |= {key: (stated.stacks[key], measured.stacks[key]) for key in ("predict", "self_test")}
            figures["ram"] = (stated.total, measured.total)
            cells = (
                f"{key} {real:>7,.0f} {guess - real:>+7,.0f} {guess / real:.2f}"
                for key, (guess, real) in figures.items()
            )
            under = [f"{key} {stack}" for key, stack in measured.stacks.items() if stack > stated.stacks[key]]
            print(f"{name:<34}", " | ".join(cells), *(["| understated:", *under] if under else []), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
