import struct
import wave
from pathlib import Path

import numpy as np
import pytest
import scipy.io.wavfile
from saving import chunk, floats_of, fmt, kiwi, samples_of, some_pairs, wav

from edgeosr.errors import InputError
from edgeosr.recordings.opening import Stated, open_recording

PATH = Path("x.wav")


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_whole_numbers_of_every_width_read_as_scipy_reads_them(width, channels):
    with wave.open(str(PATH), "wb") as file:
        file.setparams((channels, width, 48_000, 0, "NONE", ""))
        file.writeframes(np.random.default_rng(0).bytes(101 * width * channels))
    theirs, ours = scipy.io.wavfile.read(PATH)[1], open_recording(PATH)
    wanted = (theirs - 128.0) / 128 if width == 1 else theirs / 2 ** (8 * theirs.itemsize - 1)
    assert (ours.rate, ours.format.is_complex) == (48_000, channels == 2)
    np.testing.assert_allclose(samples_of(ours).view(np.float32), wanted.ravel(), atol=1e-7)


@pytest.mark.parametrize("bits", [32, 64])
def test_floats_are_as_stored_in_an_extensible_file(bits):
    wav(PATH, fmt(bits, tag=3, extensible=True), chunk(b"data", np.array([3.0, -0.5], f"<f{bits // 8}").tobytes()))
    assert samples_of(open_recording(PATH)).tolist() == [3 - 0.5j]


@pytest.mark.parametrize("size", [0, 400, 2**32 - 1, 2**31 - 1, 9000])
def test_every_sample_is_read_whatever_size_a_crash_left(size, caplog):
    wav(PATH, fmt(), chunk(b"data", (pairs := some_pairs()).tobytes(), size), size=36)
    np.testing.assert_array_equal(samples_of(open_recording(PATH)), floats_of(pairs))
    assert ("cut short" if 6000 < size < 2**32 - 1 else "more samples than its header says") in caplog.text


@pytest.mark.parametrize("after", [chunk(b"LIST", b"INFO..."), chunk(b"mine", bytes(40)), b"TAG" + b"x" * 125])
def test_what_follows_the_samples_is_not_taken_for_them(after):
    wav(PATH, fmt(8, 1), chunk(b"junk", b"odd"), chunk(b"data", bytes(101)), after)
    assert open_recording(PATH).sample_count == 101


def test_a_kiwi_file_that_is_cut_short_keeps_its_whole_samples():
    kiwi(PATH, pairs := some_pairs())
    PATH.write_bytes(PATH.read_bytes()[:-401])
    recording = open_recording(PATH)
    np.testing.assert_array_equal(samples_of(recording), floats_of(pairs[:-101]))
    assert (recording.spare_bytes, recording.byte_offset) == (3, None)


def test_sdr_console_gives_its_frequency_in_xml():
    xml = '<?xml version="1.0"?><SDR-XML-Root><Definition RadioCenterFreq="10489750000"/></SDR-XML-Root>'
    wav(PATH, fmt(), chunk(b"auxi", xml.encode("utf-16-le")), chunk(b"data", bytes(40)))
    assert open_recording(PATH).captures[0].frequency == 10_489_750_000


def test_channels_are_real_or_paired_as_the_format_says():
    wav(PATH, fmt(16, 4), chunk(b"data", struct.pack("<8h", *range(8))))
    assert open_recording(PATH, Stated(channel=3)).read(0, 2).tolist() == [3, 7]
    assert open_recording(PATH, Stated("ci16_le", channel=1)).read(0, 2).tolist() == [2, 3, 6, 7]
    with pytest.raises(InputError, match="holds ri16_le samples, not cu8"):
        open_recording(PATH, Stated("cu8"))


def test_a_compressed_encoding_is_refused():
    wav(PATH, fmt(8, 1, tag=7), chunk(b"data", bytes(40)))
    with pytest.raises(InputError, match="plain PCM"):
        open_recording(PATH)
