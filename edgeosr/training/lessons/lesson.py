"""What the training loop needs of a model's losses."""

from functools import cache
from typing import NamedTuple

import torch
from torch import nn

from edgeosr.dsp.settings import StftView, View
from edgeosr.dsp.stft import images, transform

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
    fast = _FAST_BFLOAT16 if tiles.is_cpu else torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast(tiles.device.type, torch.bfloat16, enabled=fast)


@cache
def _transform(view: StftView, device: torch.device) -> list[torch.Tensor]:
    return [torch.from_numpy(each).to(device) for each in transform(view)]


def drawn(view: View, points: torch.Tensor) -> torch.Tensor:
    """By the daemon's own code."""
    if not isinstance(view, StftView):
        return points
    with torch.autocast(points.device.type, enabled=False):
        made = images(view, points, _transform(view, points.device))
    return made.contiguous(memory_format=torch.channels_last)
