import dataclasses
import json
import zipfile
from pathlib import Path

import pytest
from helpers import FIXTURES
from hypothesis import given
from hypothesis import strategies as st

from edgeosr.bundle.file import SHIPPED, open_bundle
from edgeosr.errors import InputError
from edgeosr.recognition.recogniser import Recogniser
from edgeosr.recognition.self_test import self_test

TINY = FIXTURES / "format-1.eosr"


def rewritten(name, change):
    with zipfile.ZipFile(TINY) as old, zipfile.ZipFile("changed.eosr", "w", zipfile.ZIP_DEFLATED) as new:
        for each in old.namelist():
            new.writestr(each, change(old.read(each)) if each == name else old.read(each))
    return "changed.eosr"


def test_format_1_opens_and_passes_its_test_vectors():
    bundle = open_bundle(str(TINY))
    self_test(Recogniser(bundle))
    assert bundle.manifest.labels == ["LFM", "Rect"]


@pytest.mark.parametrize(
    ("name", "change", "named"),
    [
        ("fp32/scores", 0.5, "scores are off"),
        ("fp32/snr_db", 0.5, "SNRs"),
        ("fp32/verdicts", 1, "verdicts differ"),
        ("detected_starts", 9, "detects"),
    ],
)
def test_test_vectors_catch_a_machine_that_computes_otherwise(name, change, named):
    bundle = open_bundle(str(TINY))
    wrong = bundle.vectors | {name: bundle.vectors[name] + change}
    with pytest.raises(InputError, match=named):
        self_test(Recogniser(dataclasses.replace(bundle, vectors=wrong)))


@pytest.mark.parametrize("name", ["radar", "lpi11-d1"])
def test_shipped_bundles_are_small_and_say_what_made_them(name):
    assert (SHIPPED / f"{name}.eosr").stat().st_size <= 4_000_000
    train, *_, export = open_bundle(name).manifest.commands
    assert train.startswith(f"edgeosr train {name} ")
    assert export.startswith("edgeosr export ")


def test_a_changed_member_is_refused():
    with pytest.raises(InputError, match="does not match its hash"):
        open_bundle(rewritten("graphs/fp32.onnx", lambda graph: graph[:-1] + b"?"))


def test_a_later_format_asks_for_an_upgrade():
    with pytest.raises(InputError, match="upgrade"):
        open_bundle(rewritten("manifest.json", lambda _: json.dumps({"format": 2})))


@given(st.floats(0, 1, exclude_max=True), st.integers(1, 255), st.booleans())
def test_damage_anywhere_is_refused_or_harmless(place, change, cut_short):
    content = bytearray(TINY.read_bytes())
    at = int(place * len(content))
    content[at] ^= change
    Path("damaged.eosr").write_bytes(content[:at] if cut_short else content)
    try:
        opened = open_bundle("damaged.eosr")
    except InputError as error:
        assert "damaged.eosr" in str(error)
    else:
        assert (opened.id, opened.graphs) == (open_bundle(str(TINY)).id, open_bundle(str(TINY)).graphs)
