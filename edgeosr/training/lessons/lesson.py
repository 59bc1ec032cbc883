"""What the training loop needs of a model's losses."""

from typing import NamedTuple

import torch
from torch import nn

from edgeosr.dsp.settings import View
from edgeosr.dsp.views import finished

Batch = dict[str, torch.Tensor]
# Without these instructions bfloat16 is emulated, and many times slower than float32.
_FAST_BFLOAT16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))


class Pace(NamedTuple):
    """Each tile is used `reuse` times, which keeps the trainer and the makers of tiles about equally busy."""

    batch: int
    reuse: int
    peak_rate: float
    pool: int


class Marked(NamedTuple):
    loss: torch.Tensor
    evidence: torch.Tensor
    strangeness: torch.Tensor


class Lesson(nn.Module):
    """It holds the model, and whatever else is learnt only to train it."""

    model: nn.Module
    pace: Pace
    wants_clean = False
    wants_distorted = False
    teacher_view: View | None = None

    def admit(self, fresh: Batch) -> Batch:
        """What the pool keeps of new tiles."""
        return fresh

    def mark(self, batch: Batch) -> Marked:
        raise NotImplementedError


def low_precision(tiles: torch.Tensor) -> torch.autocast:
    return torch.autocast(tiles.device.type, torch.bfloat16, enabled=tiles.is_cpu and _FAST_BFLOAT16)


def drawn(view: View, points: torch.Tensor) -> torch.Tensor:
    """By the daemon's own code."""
    images = torch.from_numpy(finished(view, points.cpu().numpy())).to(points.device)
    return images.contiguous(memory_format=torch.channels_last) if images.dim() == 4 else images
