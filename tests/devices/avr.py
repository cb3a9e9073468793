"""Building a sketch against an exported library with Debian's arduino-builder, and running it under simavr."""

import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

_HARDWARE = ("/usr/share/arduino/hardware", "/usr/share/arduino-builder")
_BOARDS = {"uno": ("arduino:avr:uno", "atmega328p"), "mega": ("arduino:avr:mega:cpu=atmega2560", "atmega2560")}
# Debian 12's Arduino core uses a macro that its avr-g++ defines only for C, so no sketch builds without this.
_CORE_MENDED = "compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__"
# A pointer that lost its address space would silently read RAM.
_STRICT = "compiler.c.extra_flags=-Werror=addr-space-convert"
# simavr ends when the processor sleeps with interrupts off. The sketch stops at its first delay.
_STOP = "#include <avr/sleep.h>\n#define delay(ms) Serial.flush(); cli(); sleep_mode()\n"
_STUB = "sample[0] = analogRead(A0);"


@dataclass(frozen=True)
class Sketch:
    flash: int
    ram: int
    """Static, without the stack."""
    elf: Path
    lines: Sequence[str] = ()


def run_sketch(library, text=None, board="uno", example="Predict", sensor=None):
    sketch = build_sketch(library, text, board, example, sensor)
    printed = _call("simavr", "-m", _BOARDS[board][1], "-f", "16000000", sketch.elf)
    return replace(sketch, lines=re.findall(r"\x1b\[32m(.*?)\.\.$", printed, re.M))


def build_sketch(library, text=None, board="uno", example="Predict", sensor=None):
    """One of the library's examples, or else a sketch with this text. `sensor` goes in the function for the user's.

    A second call builds over the first.
    """
    folder = library.parent
    _call("unzip", "-o", library, "-d", folder / "libraries")
    for name in ("sketch", "build"):
        (folder / name).mkdir(exist_ok=True)
    for file in (folder / "libraries" / library.stem / "examples" / example).iterdir():
        if file.suffix == ".ino":
            (folder / "sketch" / "sketch.ino").write_text(_STOP + (text or file.read_text()))
        else:
            (folder / "sketch" / file.name).write_text(file.read_text().replace(_STUB, sensor or _STUB))
    options = [word for path in _HARDWARE for word in ("-hardware", path)]
    options += ["-tools", _HARDWARE[1], "-libraries", folder / "libraries", "-build-path", folder / "build"]
    options += ["-fqbn", _BOARDS[board][0], "-warnings", "default", "-prefs", _CORE_MENDED, "-prefs", _STRICT]
    built = _call("arduino-builder", "-compile", *options, folder / "sketch" / "sketch.ino")
    flash, ram = (int(re.search(rf"{words} (\d+) bytes", built)[1]) for words in ("Sketch uses", "variables use"))
    return Sketch(flash, ram, folder / "build" / "sketch.ino.elf")


def _call(*command):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, f"{command[0]} ended with status {done.returncode}:\n{done.stderr[:4000]}"
    return done.stdout + done.stderr
