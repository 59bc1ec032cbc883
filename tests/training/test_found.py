import os
from pathlib import Path

import msgspec
import numpy as np
import pytest
from helpers import chirp, noise, save_sigmf, with_pulses

pytest.importorskip("torch", reason="training needs the train extra")

from edgeosr.labels.reading import Reading
from edgeosr.recordings.stated import Stated
from edgeosr.training.run import Data, open_named
from edgeosr.training.shortcuts import nearest_neighbour_accuracy, shortcuts


def test_nearest_neighbours_worked_by_hand():
    values, classes = np.array([9.0, 0, 1, 3, 3.5]), np.array([1, 0, 0, 0, 1])
    assert nearest_neighbour_accuracy(values, classes) == pytest.approx((2 / 3 + 1 / 2) / 2)


@pytest.mark.parametrize("trait", [None, "length", "carrier", "noise floor", "sample rate"])
def test_a_trait_that_gives_the_class_away_is_named(trait):
    rng, starts = np.random.default_rng(0), range(1000, 60_000, 2000)
    for other in (False, True):
        stretch = 1 + (other and trait == "sample rate")
        width, carrier = (600 if other and trait == "length" else 300) * stretch, 0.2 * (other and trait == "carrier")
        placed = [
            (start, chirp(width, (carrier + rng.uniform(0, 0.01)) / stretch, 20, 30 - 60 * other)) for start in starts
        ]
        samples = with_pulses(noise(61_000, int(other)) * (2 if other and trait == "noise floor" else 1), *placed)
        save_sigmf(str(other), samples, [(start, width, str(other)) for start in starts], rate=1e6 * stretch)
    corpus = open_named(["False", "True"], [])[1]
    assert [each.trait for each in shortcuts(corpus.survey(rng))] == [trait] * bool(trait)


def test_a_run_opens_its_data_again_from_anywhere_and_ignores_newer_files():
    Path("site").mkdir()
    with_pulses(noise(9000), *((start, chirp(300, 0.1, 15)) for start in (1000, 3000, 5000))).tofile("site/a.bin")
    Path("marks.csv").write_text("start,end,label\n1,1.3,x\n3,3.3,x\n5,5.3,x\n")
    data, corpus = open_named(["site"], [], Reading(Stated("cf32_le", 1e6, inverted=True), "marks.csv", "ms"))
    save_sigmf("site/newer", noise(900), [(100, 300, "y")])
    os.chdir("site")
    again = msgspec.json.decode(msgspec.json.encode(data), type=Data).open()
    assert (again.digest, again.counts()) == (corpus.digest, {"x": (2, 1)})
