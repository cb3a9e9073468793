"""Teaching a classifier a new class or a new person, in Python and in the C."""

import numpy as np
import pytest

import elmedge
from elmedge_runtime import DataError, Predictor
from tests.teaching.device import Device
from tests.teaching.motions import TRAINED, blobs, classifier, labelled, motions

pytestmark = pytest.mark.filterwarnings("ignore::elmedge_runtime.errors.DataWarning")
NULL, INFINITE, STATE, RANGE = -1, -2, -16, -18


@pytest.fixture(scope="module", params=[motions, blobs], ids=["windows", "rows"])
def make(request):
    return request.param


@pytest.fixture(scope="module")
def built(make, tmp_path_factory):
    folder, fitted = tmp_path_factory.mktemp("wand"), classifier(make, teachable=2)
    fitted.save(folder / "m.elm")
    elmedge.export(fitted, folder / "m.onnx")
    return folder, Device(fitted, folder)


@pytest.fixture
def device(built):
    assert built[1].init() == 0
    return built[1]


@pytest.fixture
def predictor(built):
    return Predictor(built[0] / "m.onnx")


def teach(predictor, rows, labels):
    for row, label in zip(rows, np.broadcast_to(labels, len(rows)), strict=True):
        predictor.teach(row, label)


def accuracy(predictor, rows, labels):
    return np.mean(predictor.predict(rows) == labels)


def test_untaught_it_answers_as_predict_does(make, predictor, device):
    rows = labelled(make, (*TRAINED, "tap"), 20, 1)[0]
    expected, (named, probabilities, _) = classifier(make, teachable=2).predict_proba(rows), device.answer(rows)
    np.testing.assert_allclose(predictor.predict_proba(rows), expected, atol=1e-4)
    np.testing.assert_allclose(probabilities, np.pad(expected, [(0, 0), (0, 2)]), atol=1e-4)
    assert named.max() < 3


def test_five_examples_teach_a_new_class_and_the_old_ones_stay(make, predictor):
    old, taps = labelled(make, TRAINED, 40, 1), make("tap", 40, 1)
    untaught = predictor.save_state()
    teach(predictor, make("tap", 5, 2), "tap")
    assert predictor.classes == (*TRAINED, "tap")
    assert min(accuracy(predictor, taps, "tap"), accuracy(predictor, *old)) >= 0.95
    if make is motions:
        assert (predictor.run(taps).novelty > 1).mean() < 0.1
        assert (predictor.run(make("twist", 40, 1)).novelty > 1).mean() > 0.7
    predictor.forget("tap")
    assert predictor.classes == TRAINED
    assert predictor.save_state() == untaught


def test_a_few_examples_teach_a_new_person(make, predictor):
    theirs = labelled(make, TRAINED, 40, 1, grip=1.2)
    assert accuracy(predictor, *theirs) < 0.8
    teach(predictor, *labelled(make, TRAINED, 10, 2, grip=1.2))
    assert accuracy(predictor, *theirs) > 0.93
    predictor.reset()
    assert accuracy(predictor, *theirs) < 0.8


@pytest.mark.parametrize("slip", ["a glitch first", "a glitch later", "a wrong old label", "a wrong new label"])
def test_one_bad_lesson_does_not_ruin_it(make, predictor, slip):
    taps = make("tap", 5, 2)
    if "glitch" in slip:
        taps[0 if "first" in slip else 3].flat[1] = 1e6
    teach(predictor, taps, "tap")
    if "label" in slip:
        predictor.teach(make("wave", 1, 3)[0], "circle" if "old" in slip else "tap")
    assert accuracy(predictor, *labelled(make, (*TRAINED, "tap"), 40, 1)) > 0.93


def test_the_c_and_both_files_agree_and_share_their_state(make, built, predictor, device):
    from_elm, probes = Predictor(built[0] / "m.elm"), labelled(make, (*TRAINED, "tap", "twist"), 12, 1, grip=0.3)[0]
    for index, name, count in [(3, "tap", 5), (0, "circle", 1), (4, "twist", 2), (2, "wave", 7)]:
        lessons = make(name, count, 2, grip=0.3)
        assert (device.teach(lessons, index), device.library.wand_lessons(device.state.ctypes, index)) == (0, count)
        _, probabilities, novelty = device.answer(probes)
        for taught in (predictor, from_elm):
            teach(taught, lessons, name)
            answers = taught.run(probes)
            np.testing.assert_allclose(probabilities[:, : len(taught.classes)], answers.probabilities, atol=1e-3)
            if make is motions:
                np.testing.assert_allclose(novelty, answers.novelty, rtol=1e-3)

    from_elm.load_state(device.state.tobytes())
    assert from_elm.classes == (*TRAINED, "new1", "new2")
    np.testing.assert_allclose(from_elm.predict_proba(probes), probabilities, atol=1e-3)
    device.state[:] = np.frombuffer(predictor.save_state(), np.uint8)
    np.testing.assert_allclose(device.answer(probes)[1], probabilities, atol=1e-3)
    assert device.library.wand_forget_class(device.state.ctypes, 3) == 0
    predictor.forget("tap")
    assert device.state.tobytes() == predictor.save_state()
    from_elm.load_state(device.state.tobytes())
    assert from_elm.classes == (*TRAINED, "twist")
    np.testing.assert_allclose(from_elm.predict_proba(probes), device.answer(probes)[1][:, [0, 1, 2, 4]], atol=1e-3)


def test_a_damaged_or_foreign_state_is_refused(make, predictor, device, tmp_path):
    row = make("tap", 1, 2)
    device.teach(row, 3)
    saved = device.state.copy()
    classifier(make, teachable=2, random_state=1).save(tmp_path / "other.elm")
    foreign = np.frombuffer(Predictor(tmp_path / "other.elm").save_state(), np.uint8)
    flips = [saved ^ (np.arange(len(saved)) == byte).astype(np.uint8) << byte % 8 for byte in range(len(saved))]
    for state in (*flips, 0 * saved, foreign):
        device.state[:] = state
        assert device.teach(row, 3) == STATE
        with pytest.raises(DataError, match="damaged"):
            predictor.load_state(state.tobytes())
    named, probabilities, _ = device.answer(row)
    assert (named[0], np.isnan(probabilities).all()) == (STATE, True)


def test_a_lesson_that_cannot_be_learned_changes_nothing(make, predictor, device):
    row, before = make("tap", 1, 2), device.state.copy()
    assert [device.teach(row, 5), device.teach(row, -1), device.teach(row + np.inf, 3)] == [RANGE, RANGE, INFINITE]
    assert device.library.wand_teach(device.state.ctypes, None, 3) == NULL
    assert device.teach(row + np.nan, 3) == RANGE
    np.testing.assert_array_equal(device.state, before)
    with pytest.raises(DataError, match="Every value of this lesson is missing"):
        predictor.teach(row[0] + np.nan, "tap")
    with pytest.raises(DataError, match="may take 30 bytes"):
        predictor.teach(row[0], "a" * 31)
    teach(predictor, make("tap", 2, 2), ["a", "b"])
    with pytest.raises(DataError, match="room for 2"):
        predictor.teach(row[0], "c")
    assert predictor.classes == (*TRAINED, "a", "b")


def test_a_million_lessons_leave_the_mean_right(tmp_path):
    device = Device(fitted := classifier(blobs, teachable=1, n_hidden=8), tmp_path, "-O2")
    rows = blobs("tap", 4, 2)
    assert device.teach(rows, 3, repeats=250_000) == 0
    record = device.state[8:-32].view(np.float32).reshape(4, -1)[3]
    np.testing.assert_allclose(record[2:], fitted.model_.answers(rows).embedding.mean(axis=0), atol=0.03)
    assert (device.answer(blobs("tap", 40, 1))[0] == 3).mean() > 0.9


def test_integer_arithmetic_is_taught_alike(make, tmp_path):
    device = Device(classifier(make, teachable=2), tmp_path, arithmetic="integer")
    device.teach(make("tap", 5, 2), 3)
    assert (device.answer(labelled(make, (*TRAINED, "tap"), 30, 1)[0])[0] == np.repeat(range(4), 30)).mean() > 0.95


def test_a_stream_teaches_its_latest_window(tmp_path):
    classifier(motions, teachable=2).save(tmp_path / "m.elm")
    stream, taps = Predictor(tmp_path / "m.elm").stream(), motions("tap", 6, 2)
    for window in taps:
        stream.reset()
        with pytest.raises(DataError, match="no window to teach"):
            stream.teach("tap")
        (answer,) = stream.push_block(window.T)
        stream.teach("tap")
    assert (answer.label, answer.novelty < 1) == ("tap", True)


def test_what_cannot_be_taught_says_why(tmp_path):
    classifier(blobs).save(tmp_path / "m.elm")
    with pytest.raises(DataError, match="--teachable"):
        Predictor(tmp_path / "m.elm").teach(blobs("tap", 1, 0)[0], "tap")
    with pytest.raises(ValueError, match="teachable cannot go with updatable"):
        classifier(blobs, teachable=0, updatable=True)
