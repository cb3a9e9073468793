"""The files that export_c writes, used as a C or C++ programmer would use them."""

import errno
import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from elmedge_exporters.c.file import export_c
from elmedge_exporters.parity import ParityError
from elmedge_exporters.writing.c_text import comment_text, number_literals, string_literal
from elmedge_runtime import DataError
from elmedge_runtime.model.schema import Column
from tests.builders import random_model, with_arrays
from tests.c.cases import CASES, STRICT

AWKWARD = (
    'say "hi"',
    "*/ #error out /*",
    "/*/",
    "ends in \\",
    "what??/",
    "???)",
    "two\nlines\r#error out",
    "*\\\n/",
    "年齢 é\u202e\u2028",
    "%s ${name} $$",
    "\x01" + "7",
)


@pytest.fixture
def no_compiler(monkeypatch):
    """For tests that build their own program, or none."""
    monkeypatch.setenv("CC", "no-such-compiler")


def call(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout


def run_main(folder, includes, body, compiler=("gcc", "-std=c99"), suffix=".c"):
    """Build the exported files as strict C99, and a main() with this body, and return what it prints."""
    headers = "".join(f'#include "{name}.h"\n' for name in includes)
    (folder / f"main{suffix}").write_text(f"#include <stdio.h>\n{headers}int main(void) {{ {body} return 0; }}\n")
    call("gcc", "-std=c99", *STRICT, "-c", *(f"{name}.c" for name in includes), cwd=folder)
    call(*compiler, *STRICT, f"main{suffix}", *(f"{name}.o" for name in includes), "-lm", "-o", "main", cwd=folder)
    return call("./main", cwd=folder)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_export_checks_and_reports(tmp_path):
    model = CASES["choquet"]
    report = export_c(model, tmp_path / "pump.c", precision="int8", features=np.zeros((3, 7)))
    files = contents(tmp_path)
    assert sorted(files) == ["pump.c", "pump.h"]
    assert report.size == sum(map(len, files.values()))
    assert (report.parity.passed, report.parity.rows) == (True, 1027)
    assert report.rounding.max_error > report.parity.max_error
    assert set(re.findall(rb"#include (\S+)", b"".join(files.values()))) == {b"<math.h>", b"<stdint.h>", b'"pump.h"'}
    assert re.search(r'\[1\] +"site": .*\n \* +0 = "east"\n \* +1 = "north"', files["pump.h"].decode())
    export_c(model, tmp_path / "pump.c", precision="int8")
    assert contents(tmp_path) == files


@pytest.mark.usefixtures("no_compiler")
def test_two_models_in_one_cplusplus_program(tmp_path):
    pump, flow = random_model(), CASES["double-in-and-out"]
    export_c(pump, tmp_path / "pump.c")
    report = export_c(flow, tmp_path / "flow meter-2.c", name="Flow")
    body = """
        const float x[PUMP_N_FEATURES] = {1, 11, 19, 33};
        const double y[FLOW_N_FEATURES] = {1700000003.5, 2, 11, 19, 33, 500, 1};
        float p[PUMP_N_CLASSES];
        double q[FLOW_N_TARGETS];
        const int index = pump_predict(x, p), status = Flow_predict(y, q);
        const int failures = status | pump_self_test() | Flow_self_test();
        printf("%s,%d,%.9g,%.17g", pump_class_name(index), failures, (double)p[0], q[0]);
    """
    label, status, first, value = run_main(tmp_path, ["pump", "flow meter-2"], body, ["g++"], ".cpp").split(b",")
    expected = pump(np.array([[1.0, 11, 19, 33]]))[0]
    assert (label.decode(), status) == (pump.schema.classes[expected.argmax()], b"0")
    assert float(first) == pytest.approx(expected[0], abs=1e-6)
    expected = flow(np.array([[1700000003.5, 2, 11, 19, 33, 500, 1]]))[0]
    assert float(value) == pytest.approx(expected[0], abs=1e-4)
    assert (report.input_type, report.wide_columns) == ("float64", ("epoch",))


@pytest.mark.usefixtures("no_compiler")
@pytest.mark.parametrize("case", ["choquet-int8", "choquet-float16", "regression"])
def test_the_source_itself_compiles_as_cplusplus(tmp_path, case):
    export_c(CASES[case], tmp_path / "pump.c")
    (tmp_path / "sketch.cpp").write_text('#include "pump.c"\nint main() { return pump_self_test(); }\n')
    call("g++", "-std=c++11", *STRICT, "sketch.cpp", cwd=tmp_path)
    assert subprocess.run(["./a.out"], cwd=tmp_path).returncode == 0


@pytest.mark.usefixtures("no_compiler")
def test_null_pointers_and_numbers_that_are_no_class(tmp_path):
    export_c(random_model(), tmp_path / "pump.c")
    body = """
        float x[4] = {0}, p[3];
        printf("%d %d ", pump_predict(NULL, p) == PUMP_ERROR_NULL, pump_predict(x, NULL) == PUMP_ERROR_NULL);
        printf("[%s][%s][%s]", pump_class_name(-1), pump_class_name(2), pump_class_name(3));
    """
    assert run_main(tmp_path, ["pump"], body) == b"1 1 [][class 2][]"


@pytest.mark.usefixtures("no_compiler")
def test_awkward_names_stay_text(tmp_path):
    model = random_model(numeric=len(AWKWARD), outputs=len(AWKWARD), mixed=True)
    columns = list(model.schema.columns)
    columns[2:] = [replace(column, name=name) for column, name in zip(columns[2:], (*AWKWARD, "z"), strict=True)]
    columns[1] = Column("*/", "category", AWKWARD[1:4])
    export_c(replace(model, schema=replace(model.schema, columns=tuple(columns), classes=AWKWARD)), tmp_path / "a.c")
    flow = random_model(task="regression", outputs=len(AWKWARD))
    export_c(replace(flow, schema=replace(flow.schema, targets=AWKWARD)), tmp_path / "b.c")
    body = 'int i; for (i = 0; i < A_N_CLASSES; i++) printf("%s|", a_class_name(i));'
    assert run_main(tmp_path, ["a", "b"], body).decode().split("|")[:-1] == list(AWKWARD)
    assert "年齢" in (tmp_path / "a.h").read_text("utf-8")


@given(st.text(st.sampled_from('*/?\\"\n\r7é ') | st.characters()))
def test_any_text_is_escaped_reversibly(text):
    for spelling in (comment_text(text), string_literal(text)):
        assert spelling.isprintable()
        assert not re.search(r"\*/|/\*|\?\?", spelling)
        assert re.fullmatch(r'"([^"\\]|\\.)*"', spelling)
        unescaped = spelling[1:-1].encode().decode("unicode_escape").encode("latin-1")
        assert unescaped.decode("utf-8", "surrogatepass") == text


@given(st.floats(width=32, allow_nan=False, allow_infinity=False))
def test_numbers_are_spelt_exactly_whatever_numpy_is_set_to_print(value):
    with np.printoptions(legacy="1.13", precision=2):
        (literal,) = number_literals(np.array([value], np.float32))
    assert re.fullmatch(r"-?(\d+\.\d*|\d+(\.\d*)?e[-+]\d+)f", literal)
    assert np.float32(literal[:-1]) == np.float32(value)


@pytest.mark.usefixtures("no_compiler")
@pytest.mark.parametrize(
    ("stem", "prefix"), [("my pump-2.v1", "my_pump_2_v1"), ("2024", "model_2024"), ("model", "model"), ("int", "int")]
)
def test_symbols_come_from_the_stem(tmp_path, stem, prefix):
    export_c(random_model(), tmp_path / f"{stem}.c")
    assert run_main(tmp_path, [stem], f'printf("%d", {prefix}_self_test());') == b"0"


@pytest.mark.parametrize(
    ("file", "name", "message"),
    [
        ("年齢.c", None, "--name"),
        ("a.c", "2x", "cannot begin a C name"),
        ("a.c", "a(void);", "cannot begin a C name"),
        ('a"b.c', "a", "cannot include"),
        ("a\nb.c", "a", "cannot include"),
        ("math.c", None, "would hide"),
    ],
)
def test_names_that_c_cannot_have(tmp_path, file, name, message):
    with pytest.raises(DataError, match=message):
        export_c(random_model(), tmp_path / file, name=name)
    assert not contents(tmp_path)


@pytest.mark.usefixtures("no_compiler")
def test_the_self_test_notices_a_damaged_weight(tmp_path):
    export_c(random_model(), tmp_path / "pump.c")
    source = tmp_path / "pump.c"
    source.write_text(re.sub(r"(weights_1\[\d+\] = \{\s+)\S+", r"\g<1>9.0f,", source.read_text()))
    assert int(run_main(tmp_path, ["pump"], 'printf("%d", pump_self_test());')) > 0


@pytest.mark.usefixtures("no_compiler")
def test_builds_that_would_be_wrong_do_not_compile(tmp_path):
    export_c(random_model(numeric=5), tmp_path / "pump.c")
    stale = (tmp_path / "pump.h").read_bytes()
    export_c(random_model(), tmp_path / "pump.c")
    (tmp_path / "pump.h").write_bytes(stale)
    with pytest.raises(AssertionError, match="written for another model"):
        call("gcc", "-c", "pump.c", cwd=tmp_path)


@pytest.mark.parametrize(
    ("variable", "value", "reason"), [("PATH", "", "no C compiler"), ("CC", "gcc -c", "cannot build a program")]
)
def test_without_a_working_compiler_it_says_that_it_did_not_check(tmp_path, monkeypatch, variable, value, reason):
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setenv(variable, value)
    report = export_c(random_model(), tmp_path / "pump.c")
    assert report.parity is None
    assert re.search(f"not checked.*{reason}", report.notes[-1])
    assert sorted(contents(tmp_path)) == ["pump.c", "pump.h"]


def test_failed_parity_leaves_the_old_files(tmp_path):
    model = random_model(nodes=(12,))
    export_c(model, tmp_path / "pump.c")
    before, member = contents(tmp_path), model.members[0]
    cancelling = with_arrays(
        member,
        weights=np.hstack([member.layer.weights, member.layer.weights * (1 + 1e-7)]),
        bias=np.tile(member.layer.bias, 2),
        beta=np.vstack([member.readout.beta, -member.readout.beta]) * 1e6,
    )
    with pytest.raises(ParityError, match="nothing was written"):
        export_c(replace(model, members=(cancelling,)), tmp_path / "pump.c")
    assert contents(tmp_path) == before


def test_code_that_does_not_compile_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setenv("CC", "gcc -DFEATURES=0 -Werror")
    with pytest.raises(ParityError, match="redefined"):
        export_c(random_model(), tmp_path / "pump.c")
    assert not contents(tmp_path)


@pytest.mark.usefixtures("no_compiler")
@pytest.mark.parametrize("full", ["pump.c", "pump.h"])
def test_a_full_disk_under_either_file_leaves_the_other_as_it_was(tmp_path, full):
    export_c(random_model(), tmp_path / "pump.c")
    (tmp_path / full).unlink()
    before = contents(tmp_path)
    (tmp_path / full).symlink_to("/dev/full")
    with pytest.raises(OSError, match=rf"Errno {errno.ENOSPC}"):
        export_c(random_model(numeric=5), tmp_path / "pump.c")
    (tmp_path / full).unlink()
    assert contents(tmp_path) == before


@pytest.mark.parametrize("file", ["pump.h", "pump.c"])
def test_a_file_of_the_users_own_is_not_overwritten(tmp_path, file):
    (tmp_path / file).write_text("void pump_start(void);\n")
    with pytest.raises(DataError, match="elmedge did not write it"):
        export_c(random_model(), tmp_path / "pump.c")
    assert contents(tmp_path) == {file: b"void pump_start(void);\n"}


@pytest.mark.usefixtures("no_compiler")
def test_the_source_of_an_earlier_release_is_replaced(tmp_path):
    (tmp_path / "pump.c").write_text("/* Written by elmedge. See pump.h for how to call it. */\n")
    export_c(random_model(), tmp_path / "pump.c")
    assert "pump_predict" in (tmp_path / "pump.c").read_text()
