"""The config file, as people save and mistype it."""

import re
from pathlib import Path

import pytest

from edgeosr.errors import InputError
from edgeosr.runtime.config import Config, Mqtt, load_config

TEXT = """# Mast 1
input = "udp://127.0.0.1:5000"
rate = 50e6
output = ["out.csv", "mqtts://127.0.0.1"]
file_mb = 100
web = 8080

[mqtt]
username = "mast"
password = "s3cret"
"""


def loaded(text, **options):
    Path("config.toml").write_bytes(text.encode())
    return load_config(Path("config.toml"), options)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", " \t\n\n  ").strip(),
        TEXT.replace("50e6", "50_000_000").replace("100", '"100"').replace('"', "'"),
    ],
)
def test_it_reads_alike_however_it_was_saved(text):
    outputs = ["out.csv", "mqtts://127.0.0.1"]
    assert loaded(text) == Config(
        "udp://127.0.0.1:5000", outputs, rate=50e6, file_mb=100, web=8080, mqtt=Mqtt("mast", "s3cret")
    )


@pytest.mark.parametrize(
    ("right", "wrong", "named"),
    [
        ("output", "outputs", "did you mean output"),
        ("file_mb", "File-MB", "did you mean file_mb"),
        ("[mqtt]", "[MQTT]", "did you mean mqtt"),
        ("password", "pasword", "did you mean password"),
        ("[mqtt]", "", "belongs under .mqtt."),
        ("username", "sensor", "belongs at the top"),
        ("50e6", "2,5e6", "line 3.*decimal point"),
        ("100", "0.001", "file_mb must be"),
        ('"s3cret"', "s3cret", "line 10"),
        ('"s3cret"', '"s3cret\\q"', "line 10"),
        ("mqtts://127.0.0.1", 'mqtts://mast:s3cret"@127.0.0.1', "line 4"),
    ],
)
def test_a_mistake_is_named_and_a_password_is_not(right, wrong, named):
    with pytest.raises(InputError, match=named) as refusal:
        loaded(TEXT.replace(right, wrong))
    assert "s3cret" not in str(refusal.value)


def test_options_override_it_and_a_tilde_is_the_home_folder():
    config = loaded(TEXT.replace("out.csv", "~/out.csv"), file_mb=0, rate=None)
    assert (config.file_mb, config.rate, config.outputs[0]) == (0, 50e6, str(Path.home() / "out.csv"))
    assert "s3cret" not in repr(config)


def test_the_manual_has_every_key_and_its_example_loads():
    manual = (Path(__file__).parents[2] / "docs/config.md").read_text()
    rows = " ".join(re.findall(r"^\| (`.*?) \|", manual, re.MULTILINE))
    assert set(re.findall(r"`(\w+)`", rows)) == {*Config.__struct_fields__, *Mqtt.__struct_fields__} - {"mqtt"}
    assert loaded(re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1]).mqtt.username
