import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from edgeosr.dsp.carriers import BANDS_OF_PULSE, keep_off
from edgeosr.dsp.channeliser import BANDS

BAND = st.integers(0, BANDS - 1)


@given(BAND, st.integers(2, 20), st.lists(BAND, max_size=12))
@example(10, 2, [10, 11])
def test_a_pulse_keeps_some_band_however_closely_carriers_hem_it_in(low, width, carriers):
    (box,) = np.array([(low, width, 0, BANDS, 0, 1.0)], BANDS_OF_PULSE)
    for each in carriers:
        keep_off(box, each, 1)
        assert 1 <= box["width"] <= box["clear_width"] <= BANDS
