"""What each command takes, prints and exits with."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import elmedge
from elmedge_runtime import Predictor
from elmedge_runtime.files.opening import load_model
from tests.cli.running import QUICK, predictions, run
from tests.data.samples import fans

TRAIN = "train fans.csv --target fault -o m.elm"


def report(line, **settings):
    return json.loads(run(f"{line} --json", **settings).stdout)


def test_help_imports_nothing_heavy():
    script = """
import sys
from elmedge.cli import main
main(["--help"], standalone_mode=False)
assert not {"numpy", "pandas", "pyarrow", "rich", "sklearn"} & set(sys.modules)
for name in main.list_commands(None):
    main([name, "--help"], standalone_mode=False)
assert not {"dask", "matplotlib"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.count(b"Usage:") == 12


def test_groups_and_times_go_together(trained):
    validation = report(f"{TRAIN} {QUICK} --group hall --time rpm")["training"]["validation"]
    assert validation["how"].endswith("by group")


def test_demo_runs_the_whole_job_and_keeps_files_only_on_request():
    printed = run("demo").stdout
    assert "from unseen hands right" in printed
    assert "\n$ elmedge export wand.elm -o wand.c\n" in printed
    assert not list(Path().iterdir())
    result = report("demo -o kept")
    assert result["verify"]["passed"]
    assert result["train"]["fusion"]["kind"] == "choquet"
    assert Path("kept/wand.c").exists()
    assert result["test_accuracy"] > 0.95
    assert [result["events"][key] for key in ("found", "missed", "false")] == [36, 0, 0]
    assert "would be lost" in run("demo -o kept", status=1).stderr


def test_train_says_what_it_understood_and_what_to_do_next(trained):
    trained.assign(n=range(120)).to_csv("fans.csv", index=False)
    printed, model = run(f"{TRAIN} {QUICK}").stdout, load_model("m.elm")
    for text in (
        "because 'fault' holds text",
        "'attic', 'cellar', 'yard'",
        "Left out 'n': it numbers the rows",
        f"{len(model.members[0].layer)}   {model.fusion.densities[0]:.4f}",
        f"λ = {model.fusion.lam:.4g}",
        f"accuracy: {model.training['validation']['score']:.1%}",
        "elmedge export m.elm -o m.onnx",
    ):
        assert text in printed
    assert report(f"{TRAIN} {QUICK}")["left_out"] == {"n": "it numbers the rows"}


def test_the_same_rows_and_seed_give_the_same_file_from_a_pipe_too(trained):
    run(f"train - --target fault -o m.elm {QUICK}", stdin=gzip.compress(Path("fans.csv").read_bytes()))
    assert Path("m.elm").read_bytes() == Path("fans.elm").read_bytes()
    run(f"{TRAIN} {QUICK} --seed 1")
    assert Path("m.elm").read_bytes() != Path("fans.elm").read_bytes()


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        ("--method elm --hidden 9 --C inf", {"method": "elm", "n_hidden": 9, "C": np.inf}),
        ("--method mv-elm --members 3 --activation relu", {"method": "mv-elm", "n_members": 3, "activation": "relu"}),
        (
            "--method fi-elm --hidden-range 2 3 --density-sum 1.5 --C 10 --seed 4",
            {"method": "fi-elm", "hidden_range": (2, 3), "density_sum": 1.5, "C": 10, "random_state": 4},
        ),
        ("--fusion mean --class-weight balanced", {"fusion": "mean", "class_weight": "balanced"}),
        ("--max-size 12KB --updatable", {"max_size": "12KB", "updatable": True}),
    ],
)
def test_flags_give_the_model_that_the_estimators_parameters_give(trained, flags, settings):
    run(f"{TRAIN} {flags}")
    estimator = elmedge.ELMEnsembleClassifier(**settings).fit(trained.drop(columns="fault"), trained.fault)
    np.testing.assert_allclose(Predictor("m.elm").predict_proba(trained), estimator.predict_proba(trained), atol=1e-12)


def test_weights_groups_and_times_reach_the_fit(trained):
    trained.assign(w=(trained.fault != "blocked") * 1 + 1e-9, day=np.arange(120) // 9).to_csv("fans.csv", index=False)
    assert "group" in report(f"{TRAIN} {QUICK} --ignore w --group day")["training"]["validation"]["how"]
    assert "late" in report(f"{TRAIN} {QUICK} --ignore w --time day")["training"]["validation"]["how"]
    run(f"{TRAIN} {QUICK} --ignore day --sample-weight w")
    assert "blocked" not in set(predictions("m.elm fans.csv").prediction)


def test_several_targets_are_a_regression(trained):
    trained.assign(a=trained.heat + trained.flow / 100, b=trained.rpm / 9 - trained.heat).to_csv("ab.csv", index=False)
    run(f"train ab.csv --target a --target b --ignore fault -o m.elm {QUICK}")
    run("export m.elm -o m.onnx")
    run("verify m.onnx ab.csv --against m.elm")
    answers = predictions("m.onnx ab.csv --keep a --keep b")
    assert list(answers) == ["a", "b", "prediction_a", "prediction_b", "warnings"]
    numbers = answers.iloc[:, :4].astype(float).to_numpy()
    assert (np.abs(numbers[:, :2] - numbers[:, 2:]).mean(axis=0) < 0.1 * numbers[:, :2].std(axis=0)).all()


@pytest.mark.parametrize("flags", ["", "--chunk-rows 7"])
def test_predict_gives_the_predictors_answer_for_each_row(trained, flags):
    new = fans(40, seed=3).assign(unit=[f"{i:03}" for i in range(40)])
    new.loc[11, "hall"], new.loc[20, "flow"] = "roof", 2.4
    new.to_csv("new.csv", index=False)
    answers, expected = predictions(f"fans.elm new.csv --keep unit {flags}"), Predictor("fans.elm").run(new)
    assert list(answers) == ["unit", "prediction", "p_blocked", "p_hot motor", "p_none found", "warnings"]
    assert (answers.unit.tolist(), answers.prediction.tolist()) == (new.unit.tolist(), expected.labels.tolist())
    np.testing.assert_allclose(answers.iloc[:, 2:5].astype(float), expected.probabilities, atol=1e-12)
    assert np.flatnonzero(answers.warnings != "").tolist() == [11, 20]
    assert "2 of 40 rows. The first is for new.csv, line 13: 'hall'" in run(f"predict fans.elm new.csv {flags}").stderr


def test_predict_abstains_and_warns_of_an_uncalibrated_model(trained):
    answers = predictions("fans.elm fans.csv --min-confidence 0.45")
    unsure = answers.filter(like="p_").astype(float).max(axis=1) < 0.45
    assert 0 < unsure.sum() < 120
    assert unsure.equals(answers.prediction == "")
    assert "Warning: This model is not calibrated" in run("predict fans.elm fans.csv --min-confidence 0.45").stderr


def test_predict_gives_only_a_header_for_only_a_header(trained):
    printed = run("predict fans.elm -", stdin="heat,flow,rpm,hall\n").stdout
    assert printed == "prediction,p_blocked,p_hot motor,p_none found,warnings\n"


def test_files_with_no_header_bind_by_position(trained):
    expected = predictions("fans.elm fans.csv")
    trained.to_csv("all.csv", index=False, header=False)
    trained.iloc[:, :4].to_csv("inputs.csv", index=False, header=False)
    trained.iloc[:, [4, 0, 1, 2, 3]].to_csv("target_first.csv", index=False, header=False)
    run(f"train target_first.csv --no-header --target column1 -o m.elm {QUICK}")
    for line in ("fans.elm all.csv", "fans.elm inputs.csv", "m.elm target_first.csv", "m.elm inputs.csv"):
        pd.testing.assert_frame_equal(predictions(f"{line} --no-header"), expected)
    assert "--no-header" in run("predict fans.elm all.csv", status=1).stderr


def test_export_inspect_verify_and_bench_report_as_json(trained):
    exported = report("export fans.elm -o m.onnx --weights float16 --inline")
    assert (exported["size"], exported["precision"]) == (Path("m.onnx").stat().st_size, "float16")
    assert exported["rounding"]["max_error"] > 1e-4 > exported["parity"]["max_error"]
    assert report("inspect m.onnx")["columns"] == report("inspect fans.elm")["columns"]
    assert report("verify m.onnx fans.csv --against fans.elm --chunk-rows 50")["parity"]["rows"] == 120
    assert report("bench m.onnx --seconds 0.02")["p50_us"] > 0


def test_export_to_c_takes_a_name(trained):
    assert "of flash" in run("export fans.elm -o m.c --name hall_b").stdout
    assert "hall_b_predict" in Path("m.h").read_text()


def test_verify_fails_against_another_model(trained):
    run("export fans.elm -o fans.onnx")
    run(f"{TRAIN} {QUICK} --seed 1")
    assert "FAILED" in run("verify fans.onnx --against m.elm", status=1).stdout
    run(f"{TRAIN} {QUICK} --ignore rpm")
    assert "was not exported from" in run("verify fans.onnx --against m.elm", status=1).stderr


def test_a_terminal_is_sent_no_control_characters_from_the_data(trained):
    trained.rename(columns={"rpm": "\x1b[2Jrpm"}).to_csv("fans.csv", index=False)
    assert "\\x1b[2Jrpm" in run(f"{TRAIN} {QUICK}").stdout


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("train fans.csv -o m.elm", 2, "--target"),
        (f"{TRAIN} --C lots", 2, "--C must be"),
        (f"{TRAIN} --hidden-range 3 2", 2, "--hidden-range must be"),
        (f"{TRAIN} --max-size small", 2, "not a size"),
        (f"{TRAIN} --encoding klingon", 2, "--encoding"),
        (f"{TRAIN} --delimiter ab", 2, "one character"),
        ("train fans.csv --target fault -o m.onnx", 2, "elmedge export"),
        ("export fans.elm -o m.tflite", 2, ".onnx or .c"),
        ("export fans.elm -o m.c --inline", 2, ".onnx files only"),
        ("predict fans.elm fans.csv -o out.xlsx", 2, "CSV or JSON Lines"),
        ("verify fans.elm fans.csv", 2, "--against"),
        ("train absent.csv --target fault -o m.elm", 1, "no file absent.csv"),
        ("train . --target fault -o m.elm", 1, "is a folder"),
        (f"{TRAIN} --task regression", 1, "line 2, column 'fault'"),
        (f"{TRAIN} --target hall --task classification", 1, "one target"),
        (f"{TRAIN} --ignore heat --ignore flow --ignore rpm --ignore hall", 1, "No column is left"),
        (f"{TRAIN} --missing blocked --missing 'hot motor'", 1, "class"),
        ("inspect absent.elm", 1, "absent.elm: No such file"),
        ("inspect fans.csv", 1, "Cannot use fans.csv"),
        ("predict fans.elm fans.csv --keep unit", 1, "no column 'unit'"),
        ("predict fans.elm -", 1, "needs the column 'hall'"),
    ],
)
def test_a_mistake_gets_a_message_and_its_exit_status(trained, line, status, message):
    assert message in run(line, status, stdin="heat,flow,rpm\n1,2,3\n").stderr
    assert not list(Path().glob("m.*"))


def test_the_export_function_needs_a_fitted_estimator(trained):
    assert elmedge.export(elmedge.load("fans.elm"), "m.onnx").parity.passed
    with pytest.raises(ValueError, match="Call fit first"):
        elmedge.export(elmedge.ELMClassifier(), "m.onnx")
