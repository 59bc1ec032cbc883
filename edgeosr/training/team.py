"""The processes that `torchrun` starts, one for each GPU. Without it, a team of one."""

import os
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import torch
from torch import distributed

T = TypeVar("T")


class Team:
    """Each member makes its own tiles. The leader alone keeps the clock, speaks and saves."""

    def __init__(self) -> None:
        self.size, self.rank = int(os.environ.get("WORLD_SIZE", 1)), int(os.environ.get("RANK", 0))
        on_gpu = torch.cuda.is_available()
        self.device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))) if on_gpu else torch.device("cpu")
        self.cores = max(1, len(os.sched_getaffinity(0)) // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))
        if on_gpu:
            torch.cuda.set_device(self.device)
        if self.size > 1 and not distributed.is_initialized():
            distributed.init_process_group("nccl" if on_gpu else "gloo")

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def __str__(self) -> str:
        each = (
            torch.cuda.get_device_name()
            if self.device.type == "cuda"
            else f"{self.cores} CPU core{'s' * (self.cores > 1)}"
        )
        return each if self.size == 1 else f"{self.size} x {each}"

    def leaders(self, work: Callable[[], T]) -> T:
        """What the leader's call returns."""
        result: list[Any] = [work() if self.leads else None]
        if self.size > 1:
            distributed.broadcast_object_list(result)
        return result[0]

    def share_gradients(self, parameters: Iterable[torch.nn.Parameter]) -> None:
        if self.size > 1:
            every = list(parameters)
            flat = torch.cat([(torch.zeros_like(each) if each.grad is None else each.grad).flatten() for each in every])
            distributed.all_reduce(flat)
            for each, mean in zip(every, (flat / self.size).split([each.numel() for each in every]), strict=True):
                each.grad = torch.empty_like(each).copy_(mean.view(each.shape))
