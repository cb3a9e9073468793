"""`elmedge verify --board`, against the example Replay built for this computer."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from elmedge.board import link
from tests.builders import random_model
from tests.c.boards import example, on_a_port, unpack
from tests.c.test_listeners import with_events
from tests.cli.running import run
from tests.signals.models import window_model
from tests.sound.models import sound_model
from tests.sound.sounds import write
from tests.sound.test_streams import recording

MOTION = with_events(window_model(rate=50.0), threshold=0.5)


def write_log(model, path, rows=200):
    """A signal that changes its character, with gaps."""
    windows = model.synthetic(32)[: -(-rows // model.schema.window.length)]
    samples = np.hstack(list(windows)).T[:rows]
    pd.DataFrame(samples, columns=model.schema.names).to_csv(path, index=False, na_rep="nan")
    return path


def verify(library, data, command=None, status=0, model="m.elm", **environment):
    with on_a_port(*command or [library / "m/examples/Replay/other"], **environment) as port:
        return run(f"verify {library / model} {data} --board {port} --json", status)


def replaying(model, folder, *options):
    example(unpack(model, folder, *options), "Replay", core="piped.h")
    return folder


@pytest.fixture(scope="module")
def motion(tmp_path_factory):
    folder = replaying(MOTION, tmp_path_factory.mktemp("motion"))
    return folder, write_log(MOTION, folder / "log.csv")


def test_a_board_gives_pythons_answers_and_events_with_its_times(motion):
    folder, log = motion
    report = json.loads(verify(folder, f"{log} {write_log(MOTION, folder / 'short.csv', 60)}").stdout)
    assert (report["passed"], report["parity"]["rows"], report["repeated_requests"]) == (True, 33 + 5, 0)
    assert report["events"] > 1
    assert 0 < report["median_ms"] <= report["longest_ms"]
    assert report["processor_share"] == pytest.approx(report["median_ms"] / 100, rel=3)
    with on_a_port(folder / "m/examples/Replay/other") as port:
        printed = run(f"verify {folder}/m.elm {log} --board {port}").stdout
    assert all(words in printed for words in ("Parity holds", "on the board the same", "of the processor", "stack"))


def test_dropped_bytes_cost_only_time(motion):
    report = json.loads(verify(*motion, DROP="1700").stdout)
    assert report["passed"]
    assert report["repeated_requests"] >= 2


def test_a_board_that_is_silent_chatters_or_loses_too_much_is_told_of(motion, monkeypatch):
    monkeypatch.setattr(link, "GREETING_SECONDS", 0.3)
    monkeypatch.setattr(link, "PATIENCE_SECONDS", 0.3)
    assert "is silent. Upload the example Replay" in verify(*motion, ["sleep", "9"], 1).stderr
    chatter = ["sh", "-c", "while echo 1,2,3; do sleep 0.1; done"]
    assert "no reply among them" in verify(*motion, chatter, 1).stderr
    assert "no whole reply" in verify(*motion, status=1, DROP="200").stderr


def test_another_model_or_another_threshold_is_refused(motion, tmp_path):
    unpack(with_events(MOTION, threshold=0.7), tmp_path)
    assert "holds another model" in verify(*motion, status=1, model=tmp_path / "m.elm").stderr


def test_a_board_that_computes_wrongly_fails(motion, tmp_path):
    """Its self-test passes, since only its stream is at fault."""
    source = unpack(MOTION, tmp_path) / "m/examples/Replay/Replay.ino"
    source.write_text(source.read_text().replace("request.samples + i * VALUES", "request.samples"))
    example(tmp_path, "Replay", core="piped.h")
    report = json.loads(verify(tmp_path, motion[1], status=1).stdout)
    assert (report["self_test_failures"], report["parity"]["max_error"] > 0.1) == (0, True)
    assert report["different_events"] > 0


def test_the_boards_own_arithmetic_and_input_type_are_followed(tmp_path):
    model = replace(MOTION, schema=replace(MOTION.schema, window=replace(MOTION.schema.window, stride=45)))
    folder = replaying(model, tmp_path, "int8", "integer", "int16")
    assert json.loads(verify(folder, write_log(model, folder / "log.csv")).stdout)["parity"]["rows"] == 4


def test_sound_and_tables_are_replayed_too(tmp_path):
    write(tmp_path / "said.wav", recording(8_000) / 32768)
    report = json.loads(verify(replaying(sound_model(), tmp_path), tmp_path / "said.wav").stdout)
    assert report["parity"]["rows"] > 10
    model = random_model(task="regression")
    pd.DataFrame(model.synthetic(20), columns=model.schema.names).to_csv(tmp_path / "rows.csv", index=False)
    report = json.loads(verify(replaying(model, tmp_path), tmp_path / "rows.csv").stdout)
    assert (report["parity"]["rows"], report["events"], report["processor_share"]) == (20, None, None)
