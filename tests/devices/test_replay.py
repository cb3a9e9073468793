"""`elmedge verify --board`, against the example Replay on an emulated Cortex-M4F and Uno."""

import json
from pathlib import Path

import pytest

from elmedge_exporters.c.source import write_source
from elmedge_exporters.lowering import lower_for_c
from tests.c.boards import unpack
from tests.c.test_export import call
from tests.c.test_listeners import with_events
from tests.c.test_replay import verify, write_log
from tests.devices.avr import build_sketch
from tests.devices.cortex_m import AS_ARDUINO, BOARD_FILES, CORES, Subject
from tests.signals.models import window_model
from tests.sound.models import sound_model
from tests.sound.sounds import write
from tests.sound.test_streams import recording

pytestmark = pytest.mark.devices


def test_on_a_cortex_m4f_the_times_and_the_stack_are_those_that_export_states(tmp_path):
    model = with_events(sound_model(), threshold=0.4)
    stated, (machine, core) = write_source(lower_for_c(model), "m", "m.h"), CORES["M4F"]
    compiled = Subject(unpack(model, tmp_path) / "m/src/m.c", flags=AS_ARDUINO).object
    sketch = ["-Os", "-std=gnu++17", "-fno-exceptions", "-Im/src", "-include", BOARD_FILES / "arduino.h", "-xc++"]
    call("arm-none-eabi-gcc", *core, *sketch, "-c", "m/examples/Replay/Replay.ino", cwd=tmp_path)
    linking = ["-T", BOARD_FILES / "board.ld", "--specs=rdimon.specs", "-lm", "-Wl,--gc-sections"]
    call("arm-none-eabi-gcc", *core, "Replay.o", compiled, *linking, "-o", "replay.elf", cwd=tmp_path)
    options = "-display none -monitor none -serial stdio -nic none -semihosting -icount shift=0 -kernel"
    write(tmp_path / "said.wav", recording(8_000) / 32768)
    board = ["qemu-system-arm", "-machine", machine, *options.split(), tmp_path / "replay.elf"]
    report = json.loads(verify(tmp_path, tmp_path / "said.wav", board).stdout)
    assert (report["passed"], report["events"] > 0, report["stack_overran"]) == (True, True, False)
    assert 0.75 < report["longest_ms"] * 1e6 / stated.cost.instructions < 1.15
    assert report["processor_share"] == pytest.approx(report["median_ms"] / 80, rel=0.2)
    assert 0.7 < report["stack_bytes"] / max(stated.memory.stacks.values()) < 1.1


def test_on_an_uno(tmp_path):
    model = with_events(window_model(channels=1, length=24, stride=12, rate=10.0), threshold=0.4)
    sketch = build_sketch(unpack(model, tmp_path, "int8", "integer", "int16") / "m.zip", example="Replay")
    call("gcc", "-O1", Path(__file__).with_name("uno.c"), "-lsimavr", "-o", "uno", cwd=tmp_path)
    report = json.loads(
        verify(tmp_path, write_log(model, tmp_path / "log.csv", 96), [tmp_path / "uno", sketch.elf]).stdout
    )
    assert (report["passed"], report["parity"]["rows"], report["stack_overran"]) == (True, 7, False)
    assert 10 < report["median_ms"] < 1200
    assert 200 < report["stack_bytes"] < 2048 - sketch.ram
