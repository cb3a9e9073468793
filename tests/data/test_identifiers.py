"""Addresses and their like are left out, however often each is repeated."""

import numpy as np
import pandas as pd
import pytest

import elmedge
from tests.data.samples import fans, load_frame

FANS, WHO = fans(200), np.arange(200) % 12 + 10


@pytest.mark.parametrize(
    ("form", "kind"),
    [
        ("user{}@example.org", "e-mail addresses"),
        ("Ann Lee <ann.{}@example.co.uk>", "e-mail addresses"),
        ("https://example.org/people/{}", "URLs"),
        ("192.168.100.1{}", "IP addresses"),
        ("10.0.0.{}:8080", "IP addresses"),
        ("2001:db8::{}", "IP addresses"),
        ("00:1A:22:33:44:{}", "MAC addresses"),
        ("123e4567-e89b-12d3-a456-4266141740{}", "UUIDs"),
        ("+44 20 7946 09{}", "phone numbers"),
        ("+4420794609{}", "phone numbers"),
        ("(202) 555-01{}", "phone numbers"),
        ("202-555-01{}", "phone numbers"),
        ("020 7946 09{}", "phone numbers"),
    ],
)
def test_an_identifier_is_left_out(tmp_path, form, kind):
    frame = FANS.assign(contact=[form.format(i) if i > 11 else "unknown" for i in WHO])
    dataset, typing, _ = load_frame(tmp_path, frame)
    assert typing.left_out == {"contact": f"it is an identifier: it holds {kind}"}
    assert dataset.schema.names == ("heat", "flow", "rpm", "hall")
    assert len(load_frame(tmp_path, frame, roles={"include": ("contact",)})[0].schema.columns[-1].categories) == 11


def test_plain_digits_are_a_phone_number_only_by_name(tmp_path):
    frame = FANS.assign(phone=2025550100 + WHO, pulses=2025550100 + WHO)
    assert list(load_frame(tmp_path, frame)[1].left_out) == ["phone"]


@pytest.mark.parametrize("form", ["+{}.123456789", "0.0123456{}", "v1.2.{}", "{}-24", "pump@{}Hz"])
def test_what_only_resembles_one_is_kept(tmp_path, form):
    frame = FANS.assign(other=[form.format(i) for i in WHO])
    assert load_frame(tmp_path, frame)[1].left_out == {}


def test_a_category_column_of_identifiers_is_left_out_too():
    rows = np.arange(60)
    frame = pd.DataFrame({"level": np.sin(rows), "owner": pd.Categorical([f"user{i % 3}@example.org" for i in rows])})
    with pytest.warns(UserWarning, match="e-mail addresses"):
        fitted = elmedge.ELMClassifier().fit(frame, rows % 3)
    assert fitted.model_.schema.names == ("level",)
