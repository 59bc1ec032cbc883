"""Putting a bundle together."""

import dataclasses
from collections.abc import Callable

import numpy as np

from edgeosr.bundle.file import Bundle
from edgeosr.bundle.manifest import FORMAT, Manifest, Target
from edgeosr.export.calibration import calibrate
from edgeosr.export.card import model_card
from edgeosr.export.graph import to_onnx
from edgeosr.export.vectors import vector_samples, with_answers
from edgeosr.recognition.backends.cpu import PRECISION, cpu_backend
from edgeosr.recognition.recogniser import Recogniser
from edgeosr.training.loop import CALIBRATION_STREAM
from edgeosr.training.run import Run

_CALIBRATION_PULSES = 60_000


def build_bundle(
    run: Run,
    target: Target,
    name: str,
    command: str,
    per_class: int | None,
    advance: Callable[[float], None],
) -> Bundle:
    """`advance` gets each further share of the calibration that is done."""
    plan, model = run.plan, run.new_model()
    progress, corpus = run.load(model), run.corpus()
    graphs = {PRECISION: to_onnx(model, plan.front_end.view.shape, target)}
    per_class = per_class or max(_CALIBRATION_PULSES // len(plan.labels), 500)
    counts = corpus.counts()
    total = sum(min(held, per_class) for _, held in counts.values()) if counts else per_class * len(plan.labels)
    scenes = corpus.calibration_scenes(
        plan.front_end, np.random.default_rng([plan.seed, CALIBRATION_STREAM]), per_class
    )
    backend = cpu_backend(plan.front_end, graphs)
    calibration = calibrate(backend, plan.front_end, plan.labels, scenes, lambda pulses: advance(pulses / total))
    manifest = Manifest(
        format=FORMAT,
        name=name,
        model=plan.model,
        labels=plan.labels,
        front_end=plan.front_end,
        pooling="mean",
        precisions=list(graphs),
        target=target,
        ranges=calibration.ranges,
        data_digest=plan.digest,
        commands=[plan.command, command],
    )
    weights = sum(parameter.numel() for parameter in model.parameters())
    bundle = Bundle(
        manifest,
        graphs,
        tables={PRECISION: calibration.tables},
        vectors={},
        references={"class_means": calibration.embeddings},
        card=model_card(manifest, counts is None, progress, calibration, weights),
    )
    return dataclasses.replace(bundle, vectors=with_answers(vector_samples(plan.front_end), Recogniser(bundle)))
