"""Algorithm 1 of the CIR paper."""

import torch
from torch.nn import functional

from edgeosr.dsp.settings import StftView
from edgeosr.models.cir.information import ClubBound, DonskerVaradhanBound
from edgeosr.models.cir.model import Cir
from edgeosr.models.design import Design
from edgeosr.training.lessons.lesson import Batch, Lesson, Marked, Pace, drawn, low_precision

# The paper gives neither. The upper bound is taken for each pixel, as the errors are.
_INFORMATION_WEIGHT, _GAMMA = 0.01, 20.0
_CLUB_POOLING = 4


class CirLesson(Lesson):
    """The denoiser costs most. So it learns from a part of each batch, and the pool keeps what it made of each tile."""

    model: Cir

    def __init__(self, model: Cir, view: StftView, classes: int, design: Design, on_gpu: bool) -> None:
        super().__init__()
        self.model, self._view, self._classes, self.wants_clean = model, view, classes, model.denoises
        self.pace = Pace(128, 4, 1e-3, 1 << 14) if on_gpu else Pace(64, 3, 3e-3, 1 << 13)
        self._denoised_per_step, self._denoised_at_once = (16, 128) if on_gpu else (6, 6)
        self._informs = design.variant != "n-mi" and model.reconstructs
        self.about_input = ClubBound(model.latent, view.channels * (view.size // _CLUB_POOLING) ** 2)
        self.about_class = DonskerVaradhanBound(model.latent, classes)

    @torch.no_grad()
    def admit(self, fresh: Batch) -> Batch:
        with low_precision(fresh["tiles"]):
            parts = [
                self.model.denoiser(part) for part in drawn(self._view, fresh["tiles"]).split(self._denoised_at_once)
            ]
        return fresh | {"denoised": torch.cat(parts).half()}

    def _denoising_loss(self, batch: Batch) -> torch.Tensor:
        """Equation 5, with the clean image as its target."""
        noisy, clean = (drawn(self._view, batch[name][: self._denoised_per_step]) for name in ("tiles", "clean"))
        with low_precision(noisy):
            restored = self.model.denoiser(noisy)
        return functional.mse_loss(restored.float(), clean)

    def _reconstruction_loss(self, errors: torch.Tensor, classes: torch.Tensor) -> torch.Tensor:
        """Equation 9, from each drawing's errors against its own image and against one of another class."""
        if not self.model.conditioned:
            return errors[:, 0, 0].mean()
        matches = functional.one_hot(classes, self._classes)
        unmatched = (errors[..., 1] * (1 - matches)).sum(1) / max(self._classes - 1, 1)
        return ((errors[..., 0] * matches).sum(1) + unmatched).mean()

    def _errors(self, z: torch.Tensor, images: torch.Tensor, classes: torch.Tensor) -> torch.Tensor:
        """[n, drawings, 2]. Multiplied out, since the differences would be by far the largest arrays of a step."""
        with low_precision(images):
            drawings = self.model.reconstruct(z).float()
        others = (classes[:, None] != classes) & (classes < self._classes)
        strangers = torch.multinomial(others + 1e-9, 1)[:, 0]
        targets = self.model.patches(images)[torch.stack([torch.arange(len(z), device=z.device), strangers], 1)]
        own = torch.linalg.vector_norm(drawings, dim=2, keepdim=True).square()
        return (own - 2 * drawings @ targets.mT + targets.square().sum(2)[:, None]).clamp(min=0) / targets.shape[2]

    def _information_loss(self, z: torch.Tensor, images: torch.Tensor, classes: torch.Tensor) -> torch.Tensor:
        """Equation 12, and what trains the upper bound's estimator."""
        x = functional.avg_pool2d(images, _CLUB_POOLING).flatten(1)
        lower = self.about_class(z, functional.one_hot(classes, self._classes).float())
        return _INFORMATION_WEIGHT * (
            self.about_input(z, x) / x.shape[1] - _GAMMA * lower + self.about_input.misfit(z, x)
        )

    def mark(self, batch: Batch) -> Marked:
        model, images = self.model, batch["denoised"].float()
        # A student is also shown distorted pulses, which only its teacher marks.
        known = batch["classes"] < self._classes
        classes = batch["classes"][known]
        with low_precision(images):
            z = model.encoder(images).float()
        errors = self._errors(z, images, batch["classes"]) if model.reconstructs else None
        evidence, strangeness, _ = model.judge(z, None if errors is None else errors[..., 0])
        losses = [self._denoising_loss(batch)] if model.denoises else []
        if errors is not None:
            losses.append(self._reconstruction_loss(errors[known], classes))
        if not model.conditioned:
            losses.append(functional.cross_entropy(evidence[known], classes))
        if self._informs:
            losses.append(self._information_loss(z[known], images[known], classes))
        return Marked(torch.stack(losses).sum(), evidence, strangeness)
