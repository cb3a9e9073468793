"""Building a sketch against an exported library with Debian's arduino-builder, and running it under simavr."""

import re
import subprocess
from dataclasses import dataclass

_HARDWARE = ("/usr/share/arduino/hardware", "/usr/share/arduino-builder")
_BOARDS = {"uno": ("arduino:avr:uno", "atmega328p"), "mega": ("arduino:avr:mega:cpu=atmega2560", "atmega2560")}
# Debian 12's Arduino core uses a macro that its avr-g++ defines only for C, so no sketch builds without this.
_CORE_MENDED = "compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__"
# A pointer that lost its address space would silently read RAM.
_STRICT = "compiler.c.extra_flags=-Werror=addr-space-convert"
# simavr ends when the processor sleeps with interrupts off. The sketch stops at its first delay.
_STOP = "#include <avr/sleep.h>\n#define delay(ms) Serial.flush(); cli(); sleep_mode()\n"


@dataclass(frozen=True)
class Sketch:
    flash: int
    ram: int
    """Static, without the stack."""
    lines: list[str]


def run_sketch(library, text=None, board="uno"):
    """The library's own example, or else a sketch with this text. A second call builds over the first."""
    folder = library.parent
    _call("unzip", "-o", library, "-d", folder / "libraries")
    text = text or next(folder.glob("libraries/*/examples/Predict/*.ino")).read_text()
    for name in ("sketch", "build"):
        (folder / name).mkdir(exist_ok=True)
    (folder / "sketch" / "sketch.ino").write_text(_STOP + text)
    options = [word for path in _HARDWARE for word in ("-hardware", path)]
    options += ["-tools", _HARDWARE[1], "-libraries", folder / "libraries", "-build-path", folder / "build"]
    options += ["-fqbn", _BOARDS[board][0], "-warnings", "default", "-prefs", _CORE_MENDED, "-prefs", _STRICT]
    built = _call("arduino-builder", "-compile", *options, folder / "sketch" / "sketch.ino")
    flash, ram = (int(re.search(rf"{words} (\d+) bytes", built)[1]) for words in ("Sketch uses", "variables use"))
    printed = _call("simavr", "-m", _BOARDS[board][1], "-f", "16000000", folder / "build" / "sketch.ino.elf")
    return Sketch(flash, ram, re.findall(r"\x1b\[32m(.*?)\.\.$", printed, re.M))


def _call(*command):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, f"{command[0]} ended with status {done.returncode}:\n{done.stderr[:4000]}"
    return done.stdout + done.stderr
