import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

torch = pytest.importorskip("torch", reason="the models need the train extra")

import ot

from edgeosr.dsp.settings import PulseView
from edgeosr.models.cir.information import ClubBound, DonskerVaradhanBound
from edgeosr.models.design import VARIANTS, Design
from edgeosr.models.ossg.mobile_vit import MobileVitBlock
from edgeosr.models.ossg.wasserstein import BLUR, wasserstein
from edgeosr.models.registry import new_network, view_for
from edgeosr.training.lessons.cir import CirLesson
from edgeosr.training.lessons.distilling import Belief
from edgeosr.training.lessons.lesson import drawn
from edgeosr.training.lessons.ossg import OssgLesson

DIMENSIONS = 3


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    torch.set_num_threads(1)


def correlated(count, correlation):
    z = torch.randn(count, DIMENSIONS)
    return z, correlation * z + math.sqrt(1 - correlation**2) * torch.randn(count, DIMENSIONS)


def fit(module, loss, steps=300, rate=3e-3):
    optimiser = torch.optim.Adam(module.parameters(), rate)
    for _ in range(steps):
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()


@pytest.mark.parametrize("correlation", [0, 0.5, 0.8])
def test_the_two_bounds_lie_either_side_of_the_information_between_gaussians(correlation):
    information = -DIMENSIONS / 2 * math.log(1 - correlation**2)
    upper, lower = ClubBound(DIMENSIONS, DIMENSIONS), DonskerVaradhanBound(DIMENSIONS, DIMENSIONS)
    fit(upper, lambda: upper.misfit(*correlated(512, correlation)))
    fit(lower, lambda: -lower(*correlated(256, correlation)))
    with torch.no_grad():
        above, below = (float(bound(*correlated(20_000, correlation))) for bound in (upper, lower))
    # With the true conditional, CLUB is the information plus the divergence the other way round.
    assert above == pytest.approx(DIMENSIONS * correlation**2 / (1 - correlation**2), rel=0.1, abs=0.03)
    assert 0.9 * information - 0.03 < below < information + 0.03 < above + 0.06


def test_the_upper_bound_trains_the_encoder_and_its_misfit_the_estimator():
    bound, (z, x) = ClubBound(DIMENSIONS, DIMENSIONS), correlated(64, 0.5)
    bound(z.requires_grad_(), x).backward()
    assert z.grad.abs().sum() > 0
    assert all(each.grad is None for each in bound.parameters())
    assert torch.autograd.grad(bound.misfit(z, x), z, allow_unused=True) == (None,)


@given(st.integers(0, 2**32))
def test_the_wasserstein_distance_is_pots(seed):
    rng = np.random.default_rng(seed)
    tokens, points = rng.standard_normal((2, 49, 32)), rng.standard_normal((3, 4, 32)) + rng.standard_normal((3, 1, 32))
    ours = wasserstein(torch.tensor(tokens), torch.tensor(points)).numpy()
    for (row, column), distance in np.ndenumerate(ours):
        costs = ot.dist(tokens[row], points[column], "euclidean") / math.sqrt(32)
        assert distance == pytest.approx(ot.sinkhorn2([], [], costs, BLUR), rel=1e-3)
        assert 0 < distance - ot.emd2([], [], costs) < BLUR * math.log(4)


def test_between_single_points_it_is_euclidean():
    assert float(wasserstein(torch.tensor([[[3.0, 0, 0, 0]]]), torch.tensor([[[0, 4.0, 0, 0]]]))) == pytest.approx(
        5 / 2
    )


def test_mobile_vit_folds_its_patches_back_as_it_unfolded_them_and_sees_the_whole_image():
    block, image = MobileVitBlock(4, 8, 1, side=14).eval(), torch.randn(2, 4, 14, 14, requires_grad=True)
    (gradient,) = torch.autograd.grad(block(image)[0, :, 0, 0].sum(), image)
    assert gradient[0, :, -2, -2].abs().sum() > 0
    assert not gradient[1].any()
    block.transformers = torch.nn.Identity()
    assert torch.allclose(block(image), block.fuse(torch.cat([image, block.back(block.local(image))], 1)), atol=1e-6)


def test_the_paper_sizes_have_their_sources_proportions():
    """MobileViT-S has 5.6 million weights, 0.64 million of them in a classifier that is not here."""
    design = Design("ossg", "paper")
    backbone = new_network(design, view_for(design, PulseView(128)), 6).backbone
    assert sum(each.numel() for each in backbone.parameters()) == pytest.approx(4.95e6, rel=0.02)
    design = Design("cir", "paper")
    denoiser = new_network(design, view_for(design, PulseView(128)), 6).denoiser
    with torch.no_grad():
        assert denoiser.bottom[:2](denoiser.middle(denoiser.top(torch.zeros(1, 1, 16, 16)))).shape == (1, 4 * 48, 4, 4)


@pytest.mark.parametrize(
    ("model", "variant"), [(model, each) for model in ("cir", "ossg") for each in (None, *VARIANTS[model])]
)
@pytest.mark.parametrize("classes", [1, 3])
def test_each_lesson_marks_what_its_model_will_output(model, variant, classes, monkeypatch):
    monkeypatch.setattr("edgeosr.training.lessons.lesson._FAST_BFLOAT16", False)
    design = Design(model, "small", variant)
    view = view_for(design, PulseView(128))
    network = new_network(design, view, classes).eval()
    lesson = (
        CirLesson(network, view, classes, design, False) if model == "cir" else OssgLesson(network, view, design, False)
    )
    batch = {"tiles": torch.randn(4, 2, 128), "clean": torch.randn(4, 2, 128), "classes": torch.arange(4) % classes}
    marked = lesson.mark(lesson.admit(batch))
    marked.loss.backward()
    assert all(each.grad is not None and each.grad.isfinite().all() for each in network.parameters())
    for ours, theirs in zip(marked[1:], network(drawn(view, batch["tiles"])), strict=False):
        assert torch.allclose(ours, theirs, atol=1e-2)


def test_a_belief_learns_the_scale_of_a_teachers_outputs():
    """Evidence of 0.1 +- 0.05 for the right class of two, and scores of -3 +- 0.2 that rise by 0.4 if distorted."""
    belief, classes = Belief(), torch.randint(3, (20_000,))
    evidence = 0.1 * torch.nn.functional.one_hot(classes, 3)[:, :2] + 0.05 * torch.randn(20_000, 2)
    strangeness = (-3 + 0.4 * (classes == 2) + 0.2 * torch.randn(20_000))[:, None].expand(-1, 2)
    fit(belief, lambda: torch.nn.functional.nll_loss(belief(evidence, strangeness), classes), 500, 0.02)
    first, second, distorted = belief(torch.tensor([[0.02, 0]]), torch.full((1, 2), -2.8)).exp()[0].tolist()
    assert (math.log(first / second), distorted) == pytest.approx((0.02 * 0.1 / 0.05**2, 1 / 3), rel=0.08)
