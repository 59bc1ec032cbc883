"""The Paper baseline: SciPy's STFT and the full-size CIR in PyTorch, batched, on every core.

Speed needs no training, so the weights are random. Start-up is not counted against it.
"""

import time

import numpy as np
import scipy.signal
import torch

from edgeosr.dsp.settings import PulseView
from edgeosr.models.design import Design
from edgeosr.models.registry import new_network, view_for

_BATCH, _SIDE, _CLASSES = 8, 80, 15


def pulses_per_s(pulses: np.ndarray, size: str = "paper", seconds: float = 15) -> float:
    """`pulses` are complex rows of 300 samples."""
    design = Design("cir", size)
    network = new_network(design, view_for(design, PulseView(384)), _CLASSES).eval()
    network = network.to(memory_format=torch.channels_last)
    stft = scipy.signal.ShortTimeFFT(scipy.signal.get_window("hann", 63), 3, 1, fft_mode="centered", mfft=_SIDE)

    def judge(batch: np.ndarray) -> list[int]:
        images = np.abs(stft.stft(batch, p0=10, p1=10 + _SIDE)).astype(np.float32)
        with torch.inference_mode():
            return network(torch.from_numpy(images / images.max())[:, None])[0].argmax(1).tolist()

    judge(pulses[:_BATCH])
    done, started = 0, time.perf_counter()
    while time.perf_counter() - started < seconds:
        done += len(judge(pulses[done % len(pulses) :][:_BATCH]))
    return done / (time.perf_counter() - started)
