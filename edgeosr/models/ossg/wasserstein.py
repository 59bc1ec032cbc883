"""The Wasserstein distance between sets of points (equations 4 to 6, with p = 1)."""

import torch

STEPS, BLUR = 12, 0.1


def wasserstein(tokens: torch.Tensor, points: torch.Tensor, steps: int = STEPS, blur: float = BLUR) -> torch.Tensor:
    """[n, classes] from tokens [n, t, d] and points [classes, p, d]. Distances are per root of a dimension.

    Sinkhorn's scaling runs on logarithms, for a fixed number of steps so that it exports. The result is the cost of
    its plan, whose entropy has the weight `blur`.
    """
    flat = points.flatten(0, 1)
    squares = tokens.square().sum(2, keepdim=True) + flat.square().sum(1) - 2 * tokens @ flat.T
    costs = (squares.clamp(min=1e-6) / flat.shape[1]).sqrt().unflatten(2, points.shape[:2])
    plan = costs / -blur
    for _ in range(steps):
        plan = plan.log_softmax(1).log_softmax(3)
    return (plan.exp() * costs).sum((1, 3)) / tokens.shape[1]
