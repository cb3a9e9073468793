"""Running C bare-metal on an emulated Cortex-M, for the device tests and the benchmarks.

A subject is C that defines `int subject(const FEATURE *features, RESULT *results)`.
"""

import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

BOARD_FILES = Path(__file__).with_name("cortex_m_board")
CORES = {
    "M4F": ("mps2-an386", ["-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"]),
    "M3": ("mps2-an385", ["-mcpu=cortex-m3", "-mthumb", "-mfloat-abi=soft"]),
    # An M3 runs every instruction of an M0, whose own board has too little RAM for the harness.
    "M0": ("mps2-an385", ["-mcpu=cortex-m0", "-mthumb", "-mfloat-abi=soft"]),
}
AS_ARDUINO = ("-Os", "-U__GNUC__", "-D__GNUC__=7", "-w")
"""The Nano 33's core has GCC 7, which has no pragma to unroll a loop."""
C_TYPES = {"float32": "float", "float64": "double", "int16": "int16_t", "int32": "int32_t"}


@dataclass(frozen=True)
class Run:
    statuses: np.ndarray  # [n]
    instructions: np.ndarray  # [n], to the nearest 40
    stacks: np.ndarray  # [n]
    results: np.ndarray  # [n, outputs]

    @property
    def stack(self):
        return int(self.stacks.max())


@dataclass(frozen=True)
class Size:
    code: int
    constants: int
    data: int
    zeroed: int

    @property
    def flash(self):
        return self.code + self.constants + self.data


class Subject:
    """A C file, compiled once for a core."""

    def __init__(self, source, core="M4F", flags=("-O2",)):
        self.folder, self.object = source.parent, source.with_suffix(".o")
        self.board, self.core_flags = CORES[core]
        self._gcc(*flags, "-ffunction-sections", "-fdata-sections", "-c", source, "-o", self.object)

    def size(self, libraries, also=()):
        """The size of what subject() and `also` reach, with or without what they take from libm, libc and libgcc."""
        linked = self.folder / "linked.elf"
        extra = ["-nostartfiles", "--specs=nano.specs", "-lm"] if libraries else ["-nostdlib", "-r"]
        self._gcc(
            self.object, "-Wl,--gc-sections,--entry=subject", *(f"-u{name}" for name in also), *extra, "-o", linked
        )
        sections = [line.split() for line in _call("arm-none-eabi-size", "-A", linked).splitlines()]
        kinds = (".text", ".rodata", ".data", ".bss")
        return Size(*(sum(int(row[1]) for row in sections if row and row[0].startswith(kind)) for kind in kinds))

    def symbol_bytes(self, name):
        symbols = (line.split() for line in _call("arm-none-eabi-nm", "-S", self.object).splitlines())
        return next(int(words[1], 16) for words in symbols if words[-1] == name)

    def listing(self):
        return _call("arm-none-eabi-objdump", "-d", self.object)

    def run(self, features, n_outputs, result_type="float32", linked=()):
        """Run on features [n, columns], which must be of the type that the subject takes, with any other objects."""
        types = {"FEATURE": C_TYPES[features.dtype.name], "RESULT": C_TYPES[result_type]}
        macros = [f"-D{k}={v}" for k, v in {**types, "COLUMNS": features.shape[1], "OUTPUTS": n_outputs}.items()]
        board = [BOARD_FILES / "main.c", "-T", BOARD_FILES / "board.ld", "--specs=rdimon.specs", *linked]
        self._gcc("-O2", *macros, *board, self.object, "-lm", "-Wl,--gc-sections", "-o", self.folder / "program.elf")
        (self.folder / "features.bin").write_bytes(features.tobytes())
        options = "-nographic -monitor none -serial none -nic none -semihosting -icount shift=0 -kernel program.elf"
        _call("qemu-system-arm", "-machine", self.board, *options.split(), cwd=self.folder)
        records = np.fromfile(self.folder / "results.bin").reshape(len(features), 3 + n_outputs)
        return Run(records[:, 0].astype(int), records[:, 1], records[:, 2].astype(int), records[:, 3:])

    def _gcc(self, *arguments):
        _call("arm-none-eabi-gcc", *self.core_flags, *arguments)


def exported_subject(source, core="M4F", flags=("-O2",), function="predict"):
    """An exported model, whose symbols begin with its file's stem, as a subject."""
    return Subject(source, core, [*flags, f"-D{source.stem}_{function}=subject"])


def _call(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, f"{command[0]} ended with status {done.returncode}:\n{done.stderr[:4000]}"
    return done.stdout
