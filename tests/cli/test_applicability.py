"""An option that does not apply is refused in the spelling that the user gave it in."""

import numpy as np
import pytest
from click.testing import CliRunner

import elmedge
from elmedge.cli import main


@pytest.fixture
def train(tmp_path):
    rows = np.random.default_rng(0).normal(size=(200, 2))
    np.savetxt(tmp_path / "a.csv", rows, delimiter=",", header="x,y", comments="")
    command = ["train", str(tmp_path / "a.csv"), "-o", str(tmp_path / "m.elm")]
    return lambda options: CliRunner().invoke(main, [*command, *options.split()])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--task anomaly --hidden 5", "--hidden is for classification or regression, and this is anomaly detection"),
        ("--task anomaly --arithmetic integer", "--arithmetic integer is for classification or regression"),
        ("--target y --fusion vote", "--fusion vote is for classification, and this is regression"),
        ("--target y --stride 4", "--stride needs --window"),
    ],
)
def test_a_refusal_names_the_flag(train, options, message):
    result = train(options)
    assert result.exit_code != 0
    assert message in result.stderr


def test_a_value_that_changes_nothing_is_taken(train):
    assert train("--task anomaly --arithmetic float --method auto --fusion mean").exit_code == 0


def test_a_refusal_in_python_names_the_parameter():
    with pytest.raises(elmedge.DataError, match="fusion='vote' is for classification"):
        elmedge.ELMAnomalyDetector(fusion="vote").fit(np.eye(9))


def test_the_help_has_headings(train):
    text = train("--help").stdout
    assert text.index("The device:") < text.index("--max-flash SIZE") < text.index("Reading files:")
