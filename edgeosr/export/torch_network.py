"""A network as it was trained, where the recogniser would have its graph: the reference for an export."""

import torch

from edgeosr.dsp.views import Tiles
from edgeosr.recognition.backends.interface import Outputs, pooled
from edgeosr.recognition.backends.onnx_network import batch_size


class TorchNetwork:
    def __init__(self, model: torch.nn.Module, device: torch.device | str = "cpu") -> None:
        self._model, self._device = model.eval().to(device), device

    @torch.no_grad()
    def infer(self, tiles: Tiles) -> Outputs:
        size = 4 * batch_size(tiles.view)
        batches = (tiles.drawn(slice(first, first + size)) for first in range(0, len(tiles.values), size))
        parts = [self._model(torch.from_numpy(batch).to(self._device)) for batch in batches]
        return pooled([torch.cat(each).cpu().numpy() for each in zip(*parts, strict=True)], tiles.counts, tiles.blank)
