import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from helpers import NOISE, chirp_train, edgeosr, json_of, pulses_in, records, refusal, save_sigmf

STARTS = list(range(3000, 103_000, 5000))
RAW = ("--format", "cf32_le", "--rate", "1e6")


@pytest.fixture
def recording():
    captures = [{"core:sample_start": 0, "core:frequency": 1e9, "core:datetime": "2027-01-02T10:00:00Z"}]
    return save_sigmf("train", chirp_train(), [(start, 600, "ignored") for start in STARTS], captures=captures)


def run(*arguments, stdin=b""):
    return pulses_in(records(edgeosr("run", *arguments, stdin=stdin).stdout))


def verdicts(reports):
    return [(each["sample"], each["samples"], each["label"], round(each["score"], 1)) for each in reports]


def test_a_report_describes_its_pulse(recording):
    reports = run("--input", recording, "--annotated", "--sensor", "mast-1")
    assert [each["sample"] for each in reports] == STARTS
    first = reports[0]
    assert first.pop("bundle").startswith("radar@")
    assert first.pop("score") < 0 < 0.01 < first.pop("p_value") <= 1
    assert first == {
        **{"type": "pulse", "sensor": "mast-1", "boot": 1, "seq": 0, "sample": 3000, "samples": 600},
        **{"time": "2027-01-02T10:00:00.003000000Z", "width_s": 6e-4, "flags": [], "thresholds": 0},
        **{"verdict": "known", "label": "LFM", "nearest": "LFM", "emitter": None},
        "frequency_hz": pytest.approx(1e9 + 1e5, abs=2000),
        "bandwidth_hz": pytest.approx(9e4, rel=0.15),
        "snr_db": pytest.approx(15, abs=1),
        "power_dbfs": pytest.approx(15 + 20 * np.log10(NOISE), abs=0.5),
    }


def test_sigmf_a_raw_file_and_stdin_give_the_same_reports(recording):
    samples = Path("train.sigmf-data").read_bytes()
    Path("bare.iq").write_bytes(samples)
    from_sigmf, from_raw = run("--input", recording), run("--input", "bare.iq", *RAW)
    np.testing.assert_allclose([each["sample"] for each in from_sigmf], STARTS, atol=3)
    assert verdicts(from_sigmf) == verdicts(from_raw) == verdicts(run("--input", "-", *RAW, stdin=samples))
    assert (from_raw[0]["time"], from_raw[0]["boot"]) == (None, 2)


def test_several_outputs_carry_the_same_reports_and_a_file_is_added_to(recording):
    Path("out.jsonl").write_text('{"type": "earlier"}\n{"cut sh')
    outputs = ("--output", "-", "--output", "out.jsonl", "--output", "out.frames")
    printed = records(edgeosr("run", "--input", recording, *outputs).stdout)
    assert Counter(each["type"] for each in printed) == {"pulse": 20, "event": 1, "emitter": 2}
    assert records(edgeosr("listen", "out.frames").stdout) == printed
    assert records(edgeosr("listen", "out.jsonl").stdout) == [{"type": "earlier"}, *printed]


def test_a_config_file_sets_the_run_and_options_override_it(recording):
    Path("site.toml").write_text(
        f'input = "{recording}"\nsensor = "from-file"\nbundle = "lpi11-d1"\nannotated = true\n'
    )
    first = run("--config", "site.toml", "--sensor", "from-option")[0]
    assert (first["sensor"], first["bundle"][:9], first["samples"]) == ("from-option", "lpi11-d1@", 600)


def test_simulated_frames_through_a_pipe_hold_the_pulses_of_the_sigmf():
    options = ("lpi11", "--pulses", 40, "--snr", 10, "--seed", 3)
    edgeosr("simulate", *options, "--out", "scene")
    truth = json.loads(Path("scene.sigmf-meta").read_text())["annotations"]
    for cut in ((), ("--pre-cut",)):
        reports = run("--input", "-", stdin=edgeosr("simulate", *options, "--out", "-", *cut).stdout)
        starts = [each["core:sample_start"] for each in truth]
        np.testing.assert_allclose([each["sample"] for each in reports], starts, atol=0 if cut else 8)
        assert sum(ours["nearest"] == true["core:label"] for ours, true in zip(reports, truth, strict=True)) >= 39
    assert json_of("evaluate", "lpi11-d1", "scene", "--detect")["overall"]["found_once"]["count"] == 40
    assert "--overwrite" in refusal("simulate", "lpi11", "--out", "scene")


def test_nan_samples_are_counted_and_spoil_only_their_own_pulse():
    samples = chirp_train()
    samples[8100:8110], samples[10_000:10_500], samples[11_000] = np.nan, np.nan, np.inf
    reports = run("--input", save_sigmf("holes", samples))
    assert [each["flags"] for each in reports] == [[], ["truncated"], *[[]] * 18]
    assert json_of("status")["counters"]["samples_invalid"] == 511
    assert json_of("inspect", "holes")["invalid_samples"] == 511


def test_a_file_cut_short_is_run_as_far_as_it_goes_and_the_rest_is_counted(recording):
    data = Path("train.sigmf-data")
    data.write_bytes(data.read_bytes()[: 50_000 * 8 + 5])
    assert len(run("--input", recording, "--annotated")) == 10
    counters = json_of("status")["counters"]
    assert (counters["annotations_skipped"], counters["bytes_skipped"]) == (10, 5)


def test_inspect_describes_a_recording_and_a_bundle(recording):
    facts = json_of("inspect", recording)
    assert [facts[key] for key in ("sample_rate", "center_frequency", "kind", "sample_count")] == [
        *(1e6, 1e9, "complex", 103_000)
    ]
    assert facts["rms"] == pytest.approx(NOISE * np.sqrt(1 + 10**1.5 * 20 * 600 / 103_000), rel=0.01)
    assert json_of("inspect", "lpi11-d1")["labels"] == ["LFM", "P1", "P2", "P3", "P4", "T1", "T3"]


def test_inspect_draws_a_waterfall(recording):
    image = pytest.importorskip("matplotlib.image")
    edgeosr("inspect", recording, "--plot", "picture.png")
    assert image.imread("picture.png").std() > 0.1


def test_a_label_stays_text_in_a_table():
    shown = edgeosr("inspect", save_sigmf("odd", chirp_train(1), [(3000, 600, "[red]x[/b]\x1b[2J")])).stdout
    assert b"[red]x[/b]\\x1b[2J" in shown


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("run --input nothing.sigmf-meta", "does not exist"),
        ("run --input train.sigmf-meta --bundle train.sigmf-data", "damaged or is not a bundle"),
        ("run --input train.sigmf-meta --bundle sonar", "lpi11-d1, radar"),
        ("run --input train.sigmf-meta --output out.xlsx", ".jsonl"),
        ("run --input train.sigmf-meta --output nowhere/out.jsonl", "No such file"),
        ("run --input train.sigmf-meta --output full.jsonl", "No space left"),
        ("run --input train.sigmf-meta --backend gpu", "no backend"),
        ("run --input broken.sigmf-meta", "not a valid SigMF"),
        ("run --input lonely.sigmf-meta", "lonely.sigmf-data is missing"),
        ("run --input - --format ci12 --rate 1e6", "not a sample format"),
        ("run --input - --format cu8", "--rate"),
        ("run --input - --format cu8 --rate nan", "not a sample rate"),
        ("run --input -", "no edgeosr frames"),
        ("run --input udp://127.0.0.1", "no port"),
        ("run --input serial:///no/such/port", "No such file"),
        ("run --config broken.sigmf-meta", "not a valid config"),
        ("run", "--input"),
        ("run --inptu x", "--inptu"),
        ("thresholds set --false-reject 5", "0.05"),
        ("thresholds set --false-reject 0.05 --label Sonar", "no class 'Sonar'"),
        ("evaluate radar nothing", "does not exist"),
        ("simulate radar --format ri16_le --out x", "mirror"),
        ("simulate sonar --out x", "no recipe"),
    ],
)
def test_bad_input_gets_one_line_that_names_the_cause(recording, arguments, named):
    Path("broken.sigmf-meta").write_text(Path(recording).read_text()[:50])
    Path("lonely.sigmf-meta").write_text(Path(recording).read_text())
    Path("full.jsonl").symlink_to("/dev/full")
    assert named in refusal(*arguments.split(), stdin=b"bare samples")
