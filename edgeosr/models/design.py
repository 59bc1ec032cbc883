"""Which network a run trains."""

from msgspec import Struct

from edgeosr.errors import InputError

# The papers' ablations, and a plain classifier on the same images.
VARIANTS = {
    "compact": (),
    "cir": ("n-denoise", "n-ccv", "n-mi", "classifier"),
    "ossg": ("n-centre", "n-wasserstein", "sarpl", "arpl", "classifier"),
}


class Design(Struct, frozen=True, forbid_unknown_fields=True):
    model: str = "compact"
    size: str = "small"
    variant: str | None = None

    def __post_init__(self) -> None:
        if self.model not in VARIANTS:
            raise InputError(f"there is no model {self.model}; use {', '.join(VARIANTS)}")
        if self.size != "small" and (self.size != "paper" or self.model == "compact"):
            raise InputError(f"{self.model} has no size {self.size}; cir and ossg are small or paper")
        if self.variant not in (None, *VARIANTS[self.model]):
            raise InputError(
                f"{self.model} has no variant {self.variant}; it has {', '.join(VARIANTS[self.model]) or 'none'}"
            )

    def __str__(self) -> str:
        return self.model if self.model == "compact" else " ".join(filter(None, (self.size, self.model, self.variant)))
