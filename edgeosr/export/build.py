"""Putting a bundle together."""

import dataclasses
from collections.abc import Callable

import numpy as np

from edgeosr.bundle.file import Bundle
from edgeosr.bundle.manifest import FORMAT, Manifest
from edgeosr.bundle.target import Target
from edgeosr.export.calibration import calibrate
from edgeosr.export.card import model_card
from edgeosr.export.graph import to_onnx
from edgeosr.export.precisions import narrow_all
from edgeosr.export.tile_sets import affordable_share, calibration_set, draw
from edgeosr.export.vectors import vector_samples, with_answers
from edgeosr.labels.reading import Reading
from edgeosr.signals.recipe import Impairments
from edgeosr.training.loop import CALIBRATION_STREAM, QUANTISING_STREAM
from edgeosr.training.run import Run

_CALIBRATION_PULSES = 60_000
# Known and distorted tiles for comparing precisions: enough that a loss at the limit is 20 of either.
_KNOWN, _DISTORTED = 4000, 2000
# The compact model's score is a log-odds: these are 150 to 1 against the pulse being distorted.
_PLAIN_SCORE = -5.0


def build_bundle(
    run: Run,
    target: Target,
    name: str,
    command: str,
    set_names: list[str],
    reading: Reading | None,
    per_class: int | None,
    advance: Callable[[float], None],
) -> Bundle:
    """`advance` gets each further share of the calibration that is done."""
    plan, model, progress, corpus = run.plan, run.trained_model(), run.load(), run.corpus()
    share = affordable_share(plan)
    rng = np.random.default_rng([plan.seed, QUANTISING_STREAM])
    chosen_set, kinds = calibration_set(set_names, reading, plan, corpus, rng)
    held_out = corpus.trial_scenes(plan.front_end, rng)
    search, check = (draw(held_out, plan, round(share * _KNOWN), round(share * _DISTORTED), rng) for _ in range(2))
    graphs, comparisons = narrow_all(to_onnx(model, plan.front_end.view.shape, target), kinds, search, check)
    per_class = per_class or max(round(share**1.5 * _CALIBRATION_PULSES) // len(plan.labels), 500)
    counts = corpus.counts()
    total = sum(min(held, per_class) for _, held in counts.values()) if counts else per_class * len(plan.labels)
    scenes = corpus.calibration_scenes(
        plan.front_end, np.random.default_rng([plan.seed, CALIBRATION_STREAM]), per_class
    )
    calibrations = calibrate(graphs, plan.front_end, plan.labels, scenes, lambda pulses: advance(pulses / total))
    impaired = plan.data.recipe and plan.data.recipe.impairments != Impairments()
    manifest = Manifest(
        format=FORMAT,
        name=name,
        model=str(plan.design) + (f", distilled from {plan.teacher.design}" if plan.teacher else ""),
        labels=plan.labels,
        front_end=plan.front_end,
        pooling="mean",
        precisions=list(graphs),
        comparisons=comparisons,
        calibration_set=chosen_set,
        target=target,
        ranges=calibrations["fp32"].ranges,
        data_digest=plan.digest,
        plain_score=_PLAIN_SCORE if impaired and plan.design.model == "compact" else None,
        commands=list(
            dict.fromkeys([*(each.command for each in (plan.teacher, plan.origin) if each), plan.command, command])
        ),
    )
    weights = sum(parameter.numel() for parameter in model.parameters())
    bundle = Bundle(
        manifest,
        graphs,
        tables={precision: each.tables for precision, each in calibrations.items()},
        vectors=vector_samples(plan.front_end),
        references=calibrations["fp32"].references,
        card=model_card(manifest, counts is None, progress, calibrations["fp32"], weights),
    )
    return dataclasses.replace(bundle, vectors=with_answers(bundle))
