"""Building a library's sketches against the mocks in cores/, and running a board behind a pseudo-terminal."""

import os
import pty
import subprocess
import tty
import zipfile
from contextlib import contextmanager
from pathlib import Path

from elmedge_exporters.c.library import pack_library
from elmedge_exporters.c.source import write_source
from elmedge_exporters.lowering import lower_for_c
from elmedge_runtime.files.elm import save_model
from tests.c.test_export import call

CORES = Path(__file__).with_name("cores")
BOARDS = {
    "nano": ["-DARDUINO_ARCH_MBED", "-DARDUINO_ARDUINO_NANO33BLE"],
    "xiao": ["-DARDUINO_ARCH_ESP32", "-DARDUINO_XIAO_ESP32S3"],
    "other": [],
}
_HEADERS = {
    **dict.fromkeys(("Arduino.h", "mbed.h", "PDM.h", "ESP_I2S.h", "Preferences.h"), ""),
    "Arduino_LSM9DS1.h": "#undef IMU\n#define IMU IMU_LSM9DS1\n",
    "Arduino_BMI270_BMM150.h": "#undef IMU\n#define IMU IMU_BMI270_BMM150\n",
}
# The model runs in no simulated time, so each of these is made to take some.
_SLOW = {"predict": 1, "listen_window": 1, "listen_classify_window": 1, "self_test": 10}


def unpack(model, folder, *options):
    """Writes m.elm, m.zip and the library m/, with no check of parity."""
    lowered = lower_for_c(model, *options)
    save_model(model, folder / "m.elm")
    (folder / "m.zip").write_bytes(pack_library(write_source(lowered, "m", "m.h"), lowered, "m"))
    zipfile.ZipFile(folder / "m.zip").extractall(folder)
    call("gcc", "-O0", "-c", "m/src/m.c", cwd=folder)
    return folder


def build(sketch, board="other", core="core.h", library=None):
    """The program, which lies beside the sketch."""
    include, text = sketch.parent / "core", f'#include "{CORES / core}"\n'
    include.mkdir(exist_ok=True)
    for name, content in _HEADERS.items():
        (include / name).write_text(content)
    if library and core == "core.h":
        text += '#include "m.h"\n' + "".join(
            f'#define m_{name}(...) (mock::pass({times} * 1000 * mock::setting("ANSWER_MS")), m_{name}(__VA_ARGS__))\n'
            for name, times in _SLOW.items()
        )
    (include / "main.cpp").write_text(f'{text}#include "{sketch}"\n')
    linked = [f"-I{library}/m/src", library / "m.o"] if library else []
    program = sketch.with_name(board)
    flags = ["-std=gnu++17", "-Wall", "-Wextra", "-Werror", "-Icore", *BOARDS[board]]
    call("g++", *flags, "core/main.cpp", *linked, "-o", program, cwd=sketch.parent)
    return program


def example(library, name, board="other", core="core.h"):
    return build(library / f"m/examples/{name}/{name}.ino", board, core, library)


def play(program, signal, **scene):
    """What the board sends."""
    signal.tofile(program.with_name("signal.bin"))
    settings = {name.upper(): str(value) for name, value in scene.items()}
    return subprocess.run([program], cwd=program.parent, env=settings, check=True, capture_output=True).stdout


@contextmanager
def on_a_port(*command, **environment):
    """The name of a serial port, at whose other end are the program's standard input and output."""
    master, slave = pty.openpty()
    tty.setraw(slave)
    board = subprocess.Popen(command, stdin=master, stdout=master, env=os.environ | environment)
    try:
        yield os.ttyname(slave)
    finally:
        board.kill()
        board.wait()
        os.close(master)
        os.close(slave)
