"""The exported C, bare-metal on an emulated Cortex-M4F, M3 and M0."""

import numpy as np
import pandas as pd
import pytest

import elmedge
from elmedge_exporters.c.file import export_c
from elmedge_exporters.lowering import lower_for_c
from elmedge_exporters.parity import measure_parity
from elmedge_runtime.input.rows import to_features
from tests.builders import random_model
from tests.c.cases import CASES, INTEGER_CASES, STRICT
from tests.devices.cortex_m import CORES, Subject, exported_subject
from tests.signals.models import window_model

pytestmark = pytest.mark.devices
FLAGS = ["-std=c99", "-O2", *STRICT]
FLOAT_CASES = CASES | {"window": window_model()}


def run_with_parity(model, rows, core, folder, flags=FLAGS):
    report, lowered = export_c(model, folder / "pump.c"), lower_for_c(model)
    subject = exported_subject(folder / "pump.c", core, flags)
    run = subject.run(
        rows.reshape(len(rows), -1).astype(report.input_type), model.schema.n_outputs, lowered.head.output_type
    )
    parity = measure_parity(lowered.reference, rows, run.results, run.statuses)
    assert parity.passed, parity
    return report, subject, run


@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize("case", FLOAT_CASES)
def test_parity_with_no_ram_but_the_stack(case, core, tmp_path):
    _, subject, _ = run_with_parity(FLOAT_CASES[case], FLOAT_CASES[case].synthetic(32, seed=1), core, tmp_path)
    size = subject.size(libraries=False)
    assert (size.data, size.zeroed) == (0, 0)


@pytest.mark.parametrize("core", CORES)
def test_a_trained_model_with_categories_and_gaps(core, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"load": rng.lognormal(size=400), "heat": rng.normal(60, 5, 400)})
    frame["site"] = rng.choice(["east", "north", "west"], 400)
    state = np.where(
        (frame["load"] > 1) ^ (frame["site"] == "north"), "worn", np.where(frame["heat"] > 63, "hot", "ok")
    )
    frame.loc[::7, "heat"] = np.nan
    model = elmedge.ELMEnsembleClassifier().fit(frame, state).model_
    _, _, run = run_with_parity(model, to_features(model.schema, frame), core, tmp_path, ["-Os"])
    assert np.mean(np.array(model.schema.classes)[run.statuses] == state) > 0.8


@pytest.mark.parametrize("core", CORES)
def test_the_self_test_and_the_error_codes(core, tmp_path):
    model = CASES["choquet-int8"]
    export_c(model, tmp_path / "pump.c")
    (tmp_path / "both.c").write_text(
        '#include "pump.c"\n'
        "int subject(const float *x, float *p) { return pump_self_test() ? 99 : pump_predict(x, p); }\n"
    )
    rows = np.zeros((2, 7), np.float32)
    rows[0, 0], rows[1, 1] = np.inf, 3
    assert Subject(tmp_path / "both.c", core).run(rows, 3).statuses.tolist() == [-2, -3]


@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize("case", INTEGER_CASES)
def test_integers_match_the_reference_bit_for_bit(case, core, tmp_path):
    model, lowered = INTEGER_CASES[case], lower_for_c(INTEGER_CASES[case], arithmetic="integer")
    report = export_c(model, tmp_path / "pump.c", arithmetic="integer")
    rows = model.synthetic(32, seed=1)
    # GNU C lets the compiler fuse a multiplication with an addition, which must change nothing.
    subject = exported_subject(tmp_path / "pump.c", core, ["-std=gnu11", "-O2", *STRICT], "predict_fixed")
    run = subject.run(rows.reshape(len(rows), -1).astype(report.input_type), model.schema.n_outputs, "int32")
    np.testing.assert_array_equal(run.results, lowered.reference.fused(rows))
    dense = any(member.layer.kind == "dense" and len(member.layer) > 1 for member in model.members)
    assert ("smlad" in subject.listing()) == (core == "M4F") or not dense


def test_the_guard_costs_nothing_unless_it_is_called(tmp_path):
    export_c(CASES["choquet"], tmp_path / "pump.c")
    subject = exported_subject(tmp_path / "pump.c")
    without, with_it = subject.size(libraries=True), subject.size(libraries=True, also=["pump_check"])
    assert with_it.constants - without.constants == 7 * 12
    assert with_it.code > without.code


def test_the_stack_does_not_grow_with_nodes_and_stays_bounded_with_members(tmp_path):
    stacks = []
    for nodes in [(32, 32), (2000, 2000), (2,) * 10, (2,) * 128]:
        model = random_model(numeric=64, outputs=26, nodes=nodes)
        stacks.append(run_with_parity(model, model.synthetic(2), "M4F", tmp_path)[2].stack)
    assert stacks[0] == stacks[1]
    assert max(stacks) <= 2048


def test_the_instruction_count_of_a_known_loop(tmp_path):
    loop = 'int n = 5000; __asm__ volatile("1: subs %0, #1; bne 1b" : "+r"(n) : : "cc"); return n;'
    (tmp_path / "loop.c").write_text(f"int subject(const float *x, float *p) {{ {loop} }}\n")
    assert Subject(tmp_path / "loop.c").run(np.zeros((1, 1), np.float32), 1).instructions == pytest.approx(
        10_000, abs=80
    )
