"""How well a prototype from 20 pulses names later pulses of a class that the model never met.

    python tools/prototypes.py [BUNDLE] [RECIPE]

A pulse takes the name of the prototype nearest to its embedding, by cosine. The prototypes are those of the
recipe's unknown classes alone, and then those together with the bundle's means of the known classes.
"""

import argparse
import itertools

import numpy as np

from edgeosr.bundle.file import open_bundle
from edgeosr.recognition.recogniser import Recogniser
from edgeosr.recognition.scenes import scene_input
from edgeosr.signals.pulses import draw_pulse
from edgeosr.signals.recipe import Recipe, load_recipe, with_snr
from edgeosr.signals.scenes import scenes

ENROLLED, TESTED, DRAWS = 20, 1000, 10


def embed(recogniser: Recogniser, recipe: Recipe, label: str, rng: np.random.Generator) -> np.ndarray:
    pulses = (draw_pulse(recipe, label, rng) for _ in range(ENROLLED * DRAWS + TESTED))
    inputs = (scene_input(scene, detect=False) for scene in scenes(recipe, pulses, rng))
    return np.concatenate([batch.embeddings for batch in recogniser.recognise(inputs)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", nargs="?", default="lpi11-d1")
    parser.add_argument("recipe", nargs="?", default="lpi11-d1")
    arguments = parser.parse_args()
    recogniser, rng = Recogniser(open_bundle(arguments.bundle)), np.random.default_rng(20)
    known = recogniser.bundle.references["class_means"]
    for snr_db in (-6, 0, 10):
        recipe = with_snr(load_recipe(arguments.recipe), snr_db)
        embeddings = np.array([embed(recogniser, recipe, label, rng) for label in recipe.unknown])
        right = np.zeros((2, len(recipe.unknown)))
        for draw, (row, rivals) in itertools.product(range(DRAWS), enumerate((known[:0], known))):
            means = embeddings[:, draw * ENROLLED : (draw + 1) * ENROLLED].mean(axis=1)
            prototypes = np.concatenate([means / np.linalg.norm(means, axis=1, keepdims=True), rivals])
            named = (embeddings[:, -TESTED:] @ prototypes.T).argmax(axis=2)
            right[row] += (named == np.arange(len(means))[:, None]).mean(axis=1) / DRAWS
        for among, shares in zip(("unknown classes", "all classes"), right, strict=True):
            each = ", ".join(f"{label} {share:.1%}" for label, share in zip(recipe.unknown, shares, strict=True))
            print(f"{snr_db:3} dB, among {among}: {shares.mean():.1%} ({each})")


if __name__ == "__main__":
    main()
