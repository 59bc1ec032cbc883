import pytest

from edgeosr.errors import InputError
from edgeosr.signals.recipe import load_recipe, recipe_path

DEMO = recipe_path("demo").read_text()


def load(tmp_path, content):
    (tmp_path / "mine.toml").write_bytes(content.encode() if isinstance(content, str) else content)
    return load_recipe(str(tmp_path / "mine.toml"))


@pytest.mark.parametrize("line_end", ["\r\n", "\r", "  \n\n"])
def test_a_recipe_reads_alike_with_any_line_end_and_a_byte_order_mark(tmp_path, line_end):
    assert load(tmp_path, "\ufeff" + DEMO.replace("\n", line_end)) == load_recipe("demo")


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("sample_rate", "samplerate", "no key 'samplerate'; did you mean sample_rate"),
        ("sample_rate", "rate", "did you mean sample_rate"),
        ("[pulse]", "[PULSE]", "did you mean pulse"),
        ("keep_in_band", "keep_inband", r"under \[pulse\]; did you mean keep_in_band"),
        ("jitter", "jiter", r"under \[emitter\]; did you mean jitter"),
        ("jitter", "colour", "choose from waveform, samples"),
        ("keep_in_band = true", "noise_dbfs = -40", r"noise_dbfs is under \[pulse\], but belongs at the top"),
        ("2e6", "2,5e6", r"line 2.*'sample_rate = 2,5e6'.*decimal point"),
    ],
)
def test_a_slip_of_the_hand_is_named_with_its_fix(tmp_path, right, wrong, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, DEMO.replace(right, wrong))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (DEMO.encode("utf-16"), "save it as UTF-8"),
        ("#" * 300_000, "over 256 KB"),
        ("a = " + "[" * 100_000, "nested too deeply"),
        ("a." * 100_000 + "a = 1", "nested too deeply"),
        ("a = " + "1" * 5000, "not a valid recipe"),
    ],
    ids=["utf-16", "large", "arrays", "dotted key", "long number"],
)
def test_documents_past_the_limits_are_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, content)
