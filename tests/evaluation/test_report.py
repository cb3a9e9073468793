"""The pages of --report, read back with an HTML parser."""

from dataclasses import replace
from html.parser import HTMLParser

import matplotlib
import pandas as pd
import pytest

from elmedge_exporters.onnx.file import export_onnx
from elmedge_runtime.files.elm import save_model
from tests.builders import random_model
from tests.evaluation.helpers import pump_table, run, run_json, write

NAMES = ("<script>alert(1)</script>", "$\\nosuch{$ & $title", "</svg><img src=x>", "年齢", 'a"b&amp;')


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.links, self.rows = [], [], [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]
        if tag == "tr":
            self.rows.append([])

    def handle_data(self, text):
        self.texts.append(text)
        if self.lasttag in ("td", "th") and text.strip():
            self.rows[-1].append(text)

    def assert_inert(self):
        assert not {"script", "img", "link", "iframe"} & set(self.tags)
        assert all(link.startswith("#") for link in self.links)


def evaluated(model, folder, *options, suffix="elm"):
    """Evaluate a model on rows whose answers are its own, but moved down by one row in the first half."""
    features, schema = model.synthetic(80), model.schema
    outputs = model(features)
    outputs[1:40] = outputs[:39].copy()
    table = pd.DataFrame(features, columns=schema.names)
    table[list(schema.targets)] = [[schema.classes[i]] for i in outputs.argmax(axis=1)] if schema.classes else outputs
    (save_model if suffix == "elm" else export_onnx)(model, folder / f"<b>.{suffix}")
    arguments = folder / f"<b>.{suffix}", write(table, folder / "t.csv"), "--report", folder / "r.html", *options
    return run_json("evaluate", *arguments), Page(folder / "r.html")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", ["elm", "onnx"])
def test_a_classifiers_page(tmp_path, suffix):
    model = random_model(outputs=len(NAMES))
    model = replace(model, schema=replace(model.schema, classes=NAMES, targets=("<i>",)))
    with matplotlib.rc_context({"text.usetex": True}):  # The user's own settings must not reach the charts.
        result, page = evaluated(model, tmp_path, suffix=suffix)
    page.assert_inert()
    assert not {"b", "i"} & set(page.tags)
    for name, counts in zip(NAMES, result["confusion_matrix"], strict=True):
        assert [name, *(str(count or "·") for count in counts)] in page.rows
    assert ["2", "tanh", "9", f"{model.fusion.densities[1]:.4f}"] in [row[:4] for row in page.rows]
    assert {f"{result['accuracy']:.2%}", "Reliability", "Accuracy against size", "float32 weights"} <= set(page.texts)
    assert ("int8 weights" in page.texts) == (suffix == "elm")
    assert page.tags.count("svg") == 2


@pytest.mark.filterwarnings("error")
def test_a_regressors_page_is_the_same_each_time(tmp_path):
    model = random_model(task="regression", outputs=len(NAMES))
    model = replace(model, schema=replace(model.schema, targets=NAMES))
    _, page = evaluated(model, tmp_path)
    page.assert_inert()
    assert {f"Predicted against true: {name}" for name in NAMES} <= set(page.texts)
    assert page.tags.count("svg") == 2 * len(NAMES) + 1
    first = (tmp_path / "r.html").read_bytes()
    evaluated(model, tmp_path)
    assert (tmp_path / "r.html").read_bytes() == first


def test_many_classes_show_their_commonest_mistakes(tmp_path):
    result, page = evaluated(random_model(outputs=200), tmp_path)
    matrix = result["confusion_matrix"]
    most = max(count for i, row in enumerate(matrix) for j, count in enumerate(row) if i != j)
    true, predicted, count = page.rows[page.rows.index(["true", "predicted", "rows"]) + 1]
    assert int(count) == most == matrix[int(true.split()[1])][int(predicted.split()[1])]
    assert "commonest mistakes" in run("evaluate", tmp_path / "<b>.elm", tmp_path / "t.csv").stdout


@pytest.mark.parametrize(("target", "heading"), [("state", "Reliability"), ("flow", "Predicted against true: flow")])
def test_a_comparisons_page(tmp_path, target, heading):
    table = pump_table(100)[["heat", "load", target]].replace({"ok": NAMES[0]}).assign(**{NAMES[2]: None})
    arguments = write(table, tmp_path / "t.csv"), "--target", target, "--method", "elm", "--method", "fi-elm"
    printed = run("compare", *arguments, "--splits", 2, "--report", tmp_path / "r.html").stdout
    page = Page(tmp_path / "r.html")
    page.assert_inert()
    assert {heading, "Members and their densities", "Which differences are real"} <= set(page.texts)
    assert any(NAMES[2] in text for text in page.texts)
    lines = [line.split() for line in printed.splitlines()]
    assert all(" ".join(row).split() in lines for row in page.rows[:2])
