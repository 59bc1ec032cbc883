import base64
import gc
import types
import weakref

import msgspec
import numpy as np
import pytest
from helpers import chirp, noise, with_pulses, wobble
from hypothesis import given
from hypothesis import strategies as st

from edgeosr.bundle.file import open_bundle
from edgeosr.dsp.formats import sample_format
from edgeosr.dsp.inputs import Chunk, CutPulses, annotated_places
from edgeosr.openset.policy import Policy
from edgeosr.openset.thresholds import Rule, Thresholds
from edgeosr.recognition.recogniser import cpu_recogniser
from edgeosr.recordings.kept import KeptCut, KeptPulse
from edgeosr.runtime.web import waterfall
from edgeosr.runtime.web.spectra import BINS, picture
from edgeosr.runtime.web.watch import Watch

RATE, CENTRE = 1e6, 100e6


@pytest.fixture(scope="module")
def recogniser():
    return cpu_recogniser(open_bundle("radar"))


class Viewer:
    """A browser on a clock of its own."""

    def __init__(self, monkeypatch, recogniser):
        self.now, self.newest, self.watch, self.recogniser = 100.0, None, Watch(), recogniser
        monkeypatch.setattr(waterfall, "time", types.SimpleNamespace(monotonic=lambda: self.now))
        self.waterfall = waterfall.Waterfall(self.watch, lambda: self.newest)

    def feed(self, item):
        self.newest = item
        for verdicts in self.recogniser.recognise([item]):
            self.watch.see(verdicts)

    def rows(self, later_s=0.5):
        before, self.now = self.now, self.now + later_s
        return msgspec.json.decode(msgspec.json.encode(self.waterfall.since(before)))["rows"]


@pytest.fixture
def viewer(monkeypatch, recogniser):
    made = Viewer(monkeypatch, recogniser)
    made.rows()
    return made


def chunk_of(samples, name="cf32_le"):
    kind = sample_format(name)
    return Chunk(kind.from_float(samples.astype(np.complex64)), kind, 0, RATE, CENTRE)


def level_at(spectrum, carrier):
    share = (CENTRE + carrier * RATE - spectrum["low_hz"]) / (spectrum["high_hz"] - spectrum["low_hz"])
    return -base64.b64decode(spectrum["levels"])[round(share * BINS)]


def tone(count, carrier, dbfs):
    return 10 ** (dbfs / 20) * np.exp(2j * np.pi * carrier * np.arange(count))


@pytest.mark.parametrize(("name", "lowest"), [("cf32_le", -0.5), ("ci16_be", -0.5), ("ri16_le", 0)])
def test_a_steady_carrier_and_one_short_pulse_each_show_at_their_frequency_and_power(viewer, name, lowest):
    samples = with_pulses(noise(400_000) + tone(400_000, 0.375, -40), (201_000, tone(1200, 0.125, -20)))
    viewer.feed(chunk_of(samples, name))
    (row,) = viewer.rows()
    (spectrum,) = row["spectra"]
    assert (spectrum["low_hz"], spectrum["high_hz"]) == (CENTRE + lowest * RATE, CENTRE + RATE / 2)
    assert [level_at(spectrum, each) for each in (0.375, 0.125)] == pytest.approx([-40, -20], abs=1)
    assert level_at(spectrum, 0.25) < -55
    assert row["marks"] == [
        {"frequency_hz": pytest.approx(CENTRE + 0.125 * RATE, abs=500), "label": "Rect", "count": 1}
    ]
    assert [(each["spectra"], each["marks"]) for each in viewer.rows()] == [([], [])]


def test_pulses_that_come_cut_show_each_at_its_own_tuning(viewer):
    chunk = chunk_of(with_pulses(noise(4000), (700, chirp(600, 0.2, 15, 60)), (2700, wobble(600, -0.2, 15))))
    places = annotated_places(np.array([700, 2700]), np.array([600, 600]), 0, 4000, RATE)
    places["frequency"] = CENTRE, 2 * CENTRE
    viewer.feed(CutPulses(chunk.values, chunk.format, places))
    (row,) = viewer.rows()
    assert [each["low_hz"] + RATE / 2 for each in row["spectra"]] == [CENTRE, 2 * CENTRE]
    assert {each["label"]: each["frequency_hz"] for each in row["marks"]} == pytest.approx(
        {"LFM": CENTRE + 0.2 * RATE, None: 2 * CENTRE - 0.2 * RATE}, abs=10e3
    )


def one_chirp():
    return chunk_of(with_pulses(noise(30_000), (20_000, chirp(600, 0.1, 15, 60))))


def test_a_muted_pulse_is_counted_but_not_marked(viewer, monkeypatch):
    mute = Thresholds(rules=[Rule(1, "mute", band_hz=(0, 1e9))])
    monkeypatch.setattr(viewer.recogniser, "policy", Policy(viewer.recogniser.bundle.known("fp32"), mute))
    viewer.feed(one_chirp())
    assert viewer.rows()[0]["marks"] == list(viewer.watch.latest()) == []
    assert viewer.watch.counts(["Rect"]) == {"Rect": (0, 0), "LFM": (1, 0)}


def test_after_a_pause_old_pulses_do_not_pass_for_new(viewer):
    viewer.feed(one_chirp())
    assert viewer.rows(later_s=60) == []
    assert [(each["spectra"], each["marks"]) for each in viewer.rows()] == [([], [])]
    assert viewer.rows(later_s=0.01) == []


@pytest.mark.parametrize(("asked", "held"), [(False, 0), (True, 24)])
def test_few_samples_are_held_for_a_browser_that_has_gone_and_none_for_no_browser(recogniser, asked, held):
    (verdicts,), watch, samples = recogniser.recognise([one_chirp()]), Watch(), []
    if asked:
        watch.take()
    for _ in range(200):
        raw = verdicts.source.raw._replace(pieces=[(0, np.zeros(100))])
        samples.append(weakref.ref(raw.pieces[0][1]))
        watch.see(verdicts._replace(source=verdicts.source._replace(raw=raw)))
    del raw
    gc.collect()
    assert sum(each() is not None for each in samples) == held


def kept(samples, start, count):
    content = samples.astype(np.complex64).tobytes()
    return KeptPulse(content, "cf32_le", RATE, CENTRE, start, count, KeptCut(start, count))


@pytest.mark.parametrize(("count", "carrier", "sweep"), [(600, 0.1, 60), (600, 0.49, -60), (40_000, -0.3, 900)])
def test_a_picture_puts_a_sweep_where_its_axes_say(count, carrier, sweep):
    pulse = kept(with_pulses(noise(count + 1024), (512, chirp(count, carrier, 15, sweep))), 512, count)
    drawn = picture(pulse, CENTRE + carrier * RATE)
    shades = np.frombuffer(drawn.shades, np.uint8).reshape(-1, drawn.columns)
    times = np.linspace(-0.5, 0.5, drawn.columns) * drawn.duration_s * RATE / count
    ridge_hz = (0.5 - (shades.argmax(axis=0) + 1) / len(shades)) * drawn.span_hz
    swept_hz, inside = sweep / count * RATE, np.abs(times) < 0.4
    assert abs(swept_hz) < drawn.span_hz < 2.5 * abs(swept_hz)
    assert ridge_hz[inside] == pytest.approx(swept_hz * times[inside], abs=0.05 * abs(swept_hz))


@pytest.mark.filterwarnings("error")
@given(st.integers(1, 400), st.integers(0, 9), st.sampled_from([0, 1e-30, 1, 1e11, 3e38, np.nan, np.inf]))
def test_any_pulse_has_a_picture(count, margin, value):
    drawn = picture(kept(np.full(count + 2 * margin, value), margin, count), CENTRE)
    assert 0 < drawn.span_hz <= RATE
    assert drawn.duration_s >= count / RATE
    assert max(drawn.shades) == (255 if 1 <= value < 1e12 else 0)
