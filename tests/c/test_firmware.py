"""What firmware meets: the header's constants, the guard, the choice of double, and the library's manifests."""

import json
import re
import zipfile
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pytest

import elmedge
from elmedge_exporters.c.source import write_source
from elmedge_exporters.lowering import lower_for_c
from elmedge_exporters.writing.c_text import braced, number_literals
from elmedge_runtime import DataError, Predictor
from elmedge_runtime.files.elm import save_model
from elmedge_runtime.model.row import Transform
from elmedge_runtime.model.schema import Column
from tests.builders import random_model, with_transforms
from tests.c.cases import CASES
from tests.c.test_export import AWKWARD, no_compiler, run_main  # noqa: F401
from tests.signals.models import window_model

# The runtime's words for each of C's flags.
WARNINGS = {1: "far outside", 2: "never was in training|missing samples", 4: "values are missing"}
WARNINGS |= {8: "never changes", 16: "varies far less", 32: "may be clipped"}


@pytest.mark.usefixtures("no_compiler")
def test_every_position_code_and_class_has_a_constant(tmp_path):
    model = random_model(mixed=True, outputs=5)
    columns = list(model.schema.columns)
    columns[0], columns[2] = replace(columns[0], name="Température (°C)"), replace(columns[2], name="年齢")
    schema = replace(model.schema, columns=tuple(columns), classes=(-1, 1, "a b", "a-b", ">50K"))
    elmedge.export(replace(model, schema=schema), tmp_path / "pump.c")
    expected = {"FEATURE_TEMPERATURE_C": 0, "FEATURE_SITE": 1, "FEATURE_2": 2, "CODE_SITE_NORTH": 1, "CODE_GEAR_2": 1}
    expected |= {"CLASS_MINUS_1": 0, "CLASS_1": 1, "CLASS_A_B_2": 2, "CLASS_A_B_3": 3, "CLASS_OVER_50K": 4}
    printed = run_main(tmp_path, ["pump"], "".join(f'printf("%d ", PUMP_{name});' for name in expected))
    assert list(map(int, printed.split())) == list(expected.values())


@pytest.mark.usefixtures("no_compiler")
def test_constants_never_clash(tmp_path):
    model = random_model(mixed=True, outputs=len(AWKWARD) + 3)
    columns = list(model.schema.columns)
    columns[1], columns[6] = Column("a", "category", ("b c", "B_C", "")), Column("a b", "category", ("c", "c 0"))
    schema = replace(model.schema, columns=tuple(columns), classes=(*AWKWARD, "x", "X", "x_11"))
    elmedge.export(replace(model, schema=schema), tmp_path / "pump.c")
    names = re.findall(r"#define (PUMP_(?:FEATURE|CODE|CLASS)_\w+) \d+\n", (tmp_path / "pump.h").read_text("utf-8"))
    assert len(set(names)) == 7 + 5 + len(schema.classes)


def flags_in_c_and_python(model, rows, folder):
    elmedge.export(model, folder / "pump.c")
    save_model(model, folder / "pump.elm")
    table = braced(braced(number_literals(row.ravel())) for row in rows.astype(np.float32))
    body = f"""
        static const float rows[][PUMP_N_FEATURES] = {table};
        unsigned char causes[{rows.shape[1]}];
        for (int i = 0; i < {len(rows)}; i++) {{
            const int found = pump_check(rows[i], causes);
            printf("%d %d %d\\n", found, pump_check(rows[i], NULL), causes[0]);
        }}
        if (pump_check(NULL, NULL) != PUMP_ERROR_NULL) return 1;
    """.replace("NAN", "(0.0f / 0.0f)")
    found, again, first = np.array(run_main(folder, ["pump"], body).split(), int).reshape(-1, 3).T
    np.testing.assert_array_equal(found, again)
    answers = Predictor(folder / "pump.elm").run_features(rows.astype(np.float32))
    said = [sum(flag for flag, words in WARNINGS.items() if re.search(words, str(row))) for row in answers.warnings]
    return found, first, np.array(said)


@pytest.mark.usefixtures("no_compiler")
def test_the_guard_says_of_a_row_what_the_runtime_does(tmp_path):
    model, rng = CASES["choquet"], np.random.default_rng(0)
    columns = tuple(replace(c, missing=0.1 * (c.name == "load")) for c in model.schema.columns)
    model = replace(model, schema=replace(model.schema, columns=columns))
    rows = np.nan_to_num(model.synthetic(120), nan=1)
    rows[:, 0] = rng.choice([0, 11.9, 12, 12.01, -12.01, np.nan], 120)
    rows[::3, 5] = np.nan
    for row in rows[::4]:
        row[rng.permutation(7)[: rng.integers(6)]] = np.nan
    found, first, said = flags_in_c_and_python(model, rows, tmp_path)
    # Of a row that is mostly missing, the runtime does not go on to name each gap.
    np.testing.assert_array_equal(np.where(found & 4, found & ~2, found), said)
    assert {0, 1, 2, 6} <= set(found)
    np.testing.assert_array_equal(first, (np.abs(rows[:, 0]) > 12) + 2 * np.isnan(rows[:, 0]))


@pytest.mark.usefixtures("no_compiler")
def test_the_guard_says_of_a_window_what_the_runtime_does(tmp_path):
    model = window_model(channels=1)
    channel = model.front.channels[0]._replace(least_swing=0.2, most_pinned=0.1)
    wave = 0.5 * np.sin(0.37 * np.arange(37))
    rows = np.array([wave, wave * 9, np.where(wave > 0.4, np.nan, wave), wave * 0, wave / 50, wave.clip(-0.2, 0.2)])
    model = replace(model, front=replace(model.front, channels=(channel,)))
    found, first, said = flags_in_c_and_python(model, rows[:, None], tmp_path)
    assert found.tolist() == first.tolist() == said.tolist() == [0, 1, 2, 8, 16, 32]


def offset_model(center, spread):
    model = random_model()
    column = Column("pressure", "numeric", low=center - 3 * spread, high=center + 3 * spread)
    transforms = (Transform("linear", center, 1 / spread, center), *model.front.transforms[1:])
    return with_transforms(model, transforms, columns=(column, *model.schema.columns[1:]))


def test_double_is_taken_only_where_float_would_matter(tmp_path):
    slight, severe = offset_model(2388.06, 0.05), offset_model(1.7e9, 300)
    assert elmedge.export(slight, tmp_path / "m.onnx").input_type == "float64"
    report = elmedge.export(slight, tmp_path / "pump.c")
    assert (report.input_type, report.parity.passed, report.notes) == ("float32", True, ())
    assert 1e-5 < report.rounding.max_error < 5e-3
    report = elmedge.export(severe, tmp_path / "pump.c")
    assert (report.input_type, report.wide_columns) == ("float64", ("pressure",))
    assert "--input-type float" in report.notes[0]


@pytest.mark.filterwarnings("ignore:Rounding to float32")
def test_rules_on_a_column_too_fine_for_float_keep_parity_in_float(tmp_path):
    steps = np.random.default_rng(0).uniform(0, 10, (1_500, 4))
    fitted = elmedge.ELMEnsembleRegressor(coverage=0.9).fit(1e7 + steps, np.floor(3 * steps[:, 0]) % 2)
    assert fitted.model_.members[0].layer.kind == "rules"
    report = elmedge.export(fitted, tmp_path / "pump.c", input_type="float")
    assert report.parity.passed
    assert report.rounding.max_error > 0.1


@pytest.mark.filterwarnings("ignore:Rounding to float32")
def test_the_user_may_overrule_it(tmp_path):
    report = elmedge.export(offset_model(1.7e9, 300), tmp_path / "pump.c", input_type="float")
    assert (report.input_type, report.parity.passed) == ("float32", True)
    assert report.rounding.max_error > 5e-3
    report = elmedge.export(random_model(), tmp_path / "pump.c", input_type="double")
    assert (report.input_type, report.parity.passed, report.wide_columns) == ("float64", True, ())
    for model, message in ((offset_model(0, 1e40), "too large or too small"), (window_model(), "float or int16")):
        with pytest.raises(DataError, match=message):
            elmedge.export(model, tmp_path / "pump.c", input_type="double" if model.schema.window else "float")


@pytest.mark.parametrize("file", ["features.c", "Time.c", "string.zip", "wire.zip", "pdm.zip", "log.zip"])
def test_a_stem_that_would_hide_a_header_is_refused(file, tmp_path):
    with pytest.raises(DataError, match="would hide"):
        elmedge.export(random_model(), tmp_path / file)
    assert not list(tmp_path.iterdir())


@pytest.mark.usefixtures("no_compiler")
def test_the_library_has_what_its_specifications_require(tmp_path, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1700000000")
    elmedge.export(random_model(), path := tmp_path / "my pump.zip")
    first = path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        files = {name.removeprefix("my_pump/"): archive.read(name).decode() for name in archive.namelist()}
    assert {"src/my_pump.c", "src/my_pump.h", "CMakeLists.txt", "examples/Predict/Predict.ino"} < set(files)
    properties = dict(line.split("=", 1) for line in files["library.properties"].splitlines())
    required = "name version author maintainer sentence paragraph category url architectures"
    assert all(properties[key] for key in required.split())
    manifest = json.loads(files["library.json"])
    assert manifest["name"] == properties["name"] == "my_pump"
    assert re.fullmatch(r"\d+\.\d+\.\d+", manifest["version"])
    assert all(re.fullmatch(r"[a-z\d\-+. ]{1,50}", word) for word in manifest["keywords"])
    elmedge.export(random_model(), path)
    assert path.read_bytes() == first
    with zipfile.ZipFile(path) as archive:
        assert {entry.date_time for entry in archive.infolist()} == {(2023, 11, 14, 22, 13, 20)}


@pytest.mark.usefixtures("no_compiler")
def test_the_library_is_dated_now(tmp_path, monkeypatch):
    monkeypatch.delenv("SOURCE_DATE_EPOCH", raising=False)
    before = datetime.now()
    elmedge.export(random_model(), tmp_path / "pump.zip")
    with zipfile.ZipFile(tmp_path / "pump.zip") as archive:
        dates = [datetime(*entry.date_time) for entry in archive.infolist()]
    assert before - timedelta(seconds=2) <= min(dates) <= max(dates) <= datetime.now()


@pytest.mark.usefixtures("no_compiler")
def test_the_weights_id_changes_with_the_weights_and_the_interface_id_does_not(tmp_path):
    printed = []
    for seed in (0, 1):
        elmedge.export(random_model(seed=seed), tmp_path / "pump.c")
        body = 'printf("%lx %lx %lx %d", PUMP_INTERFACE_ID, PUMP_WEIGHTS_ID, pump_weights_id(), isnan(NAN) != 0);'
        printed.append(run_main(tmp_path, ["pump"], body).split())
    (interface, header, linked, nan), (same_interface, other_header, _, _) = printed
    assert (interface, header, nan) == (same_interface, linked, b"1")
    assert header != other_header


def test_the_weights_id_changes_with_the_settings_of_events():
    model = window_model(channels=1)
    tuned = replace(model, schema=replace(model.schema, events=replace(model.schema.events, threshold=0.9)))
    assert len({write_source(lower_for_c(each), "m", "m.h").fields["weights_id"] for each in (model, tuned)}) == 2
