"""The model card: what a bundle is, in plain text."""

import json

from edgeosr.bundle.manifest import Manifest
from edgeosr.export.calibration import Calibration
from edgeosr.training.run import Progress


def _ranges(manifest: Manifest) -> list[str]:
    detection, expected = manifest.front_end.detection, manifest.front_end.expected
    silences = f", with silences of up to {detection.max_gap_s:.3g} s" if detection.keyed else ""
    longest = f"Longest pulse: {detection.max_samples:,} samples{silences}"
    if not expected:
        return [longest, "Carrier: any"]
    low, high = expected.carrier_hz
    return [longest, f"Weak pulses must be {expected.width_s:.3g} s wide, {low:.4g} to {high:.4g} Hz from the centre"]


def model_card(manifest: Manifest, simulated: bool, progress: Progress, calibration: Calibration, weights: int) -> str:
    ranges, accuracy, chosen = manifest.ranges, calibration.accuracy, manifest.calibration_set
    pulses = int(calibration.tables["given"].counts[-1, -1])
    tiles = ", ".join(f"{count:,} {kind}" for kind, count in chosen.tiles.items())
    lines = [
        f"Model: {manifest.model}, {weights:,} weights, {type(manifest.front_end.view).__name__}",
        f"Classes: {json.dumps(manifest.labels, ensure_ascii=False)}",
        f"Data: {'simulated' if simulated else 'recorded'}, SHA-256 {manifest.data_digest[:16]}",
        f"Training: {progress.trained_s / 60:.1f} of {progress.planned_s / 60:.1f} minutes, "
        f"{progress.steps:,} steps, on {progress.device}",
        f"Calibrated on: {pulses:,} held-out pulses of {ranges.samples[0]:,} to {ranges.samples[1]:,} samples, "
        f"with E/N0 from {ranges.min_en0_db} dB",
        f"Accuracy on those: {accuracy['given']:.1%} with given bounds; "
        f"{accuracy['detected']:.1%} on the {calibration.found:.1%} that the detector found",
        *(
            f"  E/N0 from {step.en0_db} dB: {step.accuracy:.1%} right, {step.found:.1%} found, of {step.pulses:,}"
            for step in calibration.steps
        ),
        *_ranges(manifest),
        f"INT8 ranges from: {chosen.name}, with {tiles} tiles",
        f"Precisions: {', '.join(manifest.precisions)}",
        *(
            f"  {each.precision} is left out: {each.left_out_because}"
            for each in manifest.comparisons
            if each.left_out_because
        ),
        "Made by:",
        *(f"  {command}" for command in manifest.commands),
    ]
    return "\n".join(lines) + "\n"
