"""A run: the folder that holds a model in training, and everything needed to go on or to export it."""

import hashlib
import os
from pathlib import Path
from typing import Literal

import msgspec
import platformdirs
import safetensors
import safetensors.torch
import torch
from msgspec import Struct

from edgeosr.dsp.settings import FrontEnd
from edgeosr.errors import InputError
from edgeosr.files import read_document, write_atomically, write_json
from edgeosr.labels.data import open_data
from edgeosr.labels.marks import class_name
from edgeosr.labels.reading import Reading
from edgeosr.models.design import Design
from edgeosr.models.registry import new_network
from edgeosr.recordings.recording import Recording
from edgeosr.signals.recipe import Recipe, is_recipe, load_recipe
from edgeosr.training.corpus import Corpus
from edgeosr.training.examples import check_exclusions
from edgeosr.training.recorded import RecordedCorpus
from edgeosr.training.simulated import SimulatedCorpus

PLAN, CHECKPOINT = "run.json", "checkpoint.safetensors"
_AGAIN = "own.model."


class Data(Struct, frozen=True, forbid_unknown_fields=True):
    """A whole recipe; or what was `given` and how to read it, with the `recordings` that were found there."""

    name: str
    recipe: Recipe | None
    recordings: list[str]
    excluded: list[str]
    given: list[str] = []
    reading: Reading = Reading()

    def open(self) -> Corpus:
        if self.recipe is None:
            recordings = _open_given(self.given, self.reading, set(self.recordings))
            return RecordedCorpus(recordings.values(), self.excluded)
        check_exclusions(
            [label for label in self.excluded if label not in self.recipe.unknown], list(self.recipe.known)
        )
        if not self.recipe.known:
            raise InputError("the recipe has no known classes to train on")
        return SimulatedCorpus(self.recipe, self.excluded)


def _open_given(names: list[str], reading: Reading, only: set[str] | None = None) -> dict[Path, Recording]:
    # One folder of unlabelled recordings is far likelier a mistake than a wish for one class.
    return open_data(names, reading, lone_folders=len(names) > 1, only=only)


def open_named(names: list[str], excluded: list[str], reading: Reading | None = None) -> tuple[Data, Corpus]:
    excluded, reading = sorted(set(map(class_name, excluded))), reading or Reading()
    if not any(map(is_recipe, names)):
        recordings, given = _open_given(names, reading), [str(Path(name).absolute()) for name in names]
        name = Path(names[0]).resolve().stem
        data = Data(name, None, list(map(str, recordings)), excluded, given, reading.from_anywhere())
        return data, RecordedCorpus(recordings.values(), excluded)
    if len(names) > 1:
        raise InputError("give one recipe, or any number of recordings, but not both; a folder named radar is ./radar")
    data = Data(Path(names[0]).stem, load_recipe(names[0]), [], excluded)
    return data, data.open()


class Teacher(Struct, frozen=True, forbid_unknown_fields=True):
    """A run that another learns from. `sha256` is its checkpoint's, and `command` the one that trained it."""

    folder: str
    sha256: str
    design: Design
    command: str


class Plan(Struct, frozen=True, forbid_unknown_fields=True):
    """What is fixed when a run starts."""

    format: Literal[1]
    design: Design
    data: Data
    digest: str
    labels: list[str]
    front_end: FrontEnd
    seed: int
    command: str
    teacher: Teacher | None = None
    origin: Teacher | None = None  # The run whose weights it starts from.


class Progress(Struct, frozen=True):
    """Kept in the checkpoint, so that it always matches the weights."""

    planned_s: float
    trained_s: float = 0.0
    steps: int = 0
    device: str = ""

    @property
    def finished(self) -> bool:
        return self.trained_s >= self.planned_s


class Run:
    def __init__(self, folder: Path) -> None:
        if not (folder / PLAN).is_file():
            raise InputError(f"{folder} is not a training run; make one with `edgeosr train`")
        self.folder = folder
        self.plan = read_document(folder / PLAN, Plan, "run description")

    @classmethod
    def create(cls, folder: Path, plan: Plan) -> "Run":
        write_json(folder / PLAN, plan)
        return cls(folder)

    def new_model(self) -> torch.nn.Module:
        return new_network(self.plan.design, self.plan.front_end.view, len(self.plan.labels))

    def trained_model(self) -> torch.nn.Module:
        model = self.new_model()
        self.restore(torch.nn.ModuleDict({"model": model}))
        return model.eval()

    def as_teacher(self) -> Teacher:
        self.load()
        digest = hashlib.sha256((self.folder / CHECKPOINT).read_bytes()).hexdigest()
        command = f"{self.plan.origin.command}; {self.plan.command}" if self.plan.origin else self.plan.command
        return Teacher(str(self.folder.resolve()), digest, self.plan.design, command)

    def teacher(self) -> "Run | None":
        if not self.plan.teacher:
            return None
        teacher = Run(Path(self.plan.teacher.folder))
        if teacher.as_teacher().sha256 != self.plan.teacher.sha256:
            raise InputError(f"{teacher.folder} has changed since it began to teach {self.folder}; distil it afresh")
        return teacher

    def corpus(self) -> Corpus:
        corpus = self.plan.data.open()
        # A recipe is kept whole in the run, so only recordings can have changed.
        if self.plan.data.recordings and corpus.digest != self.plan.digest:
            raise InputError(f"the data has changed since {self.folder} was trained; restore it, or train again")
        return corpus

    @property
    def has_checkpoint(self) -> bool:
        return (self.folder / CHECKPOINT).exists()

    def save(self, lesson: torch.nn.Module, optimiser: torch.optim.Optimizer, progress: Progress) -> None:
        # A student's lesson holds its model twice.
        weights = {name: tensor for name, tensor in lesson.state_dict().items() if not name.startswith(_AGAIN)}
        tensors = {f"weights/{name}": tensor.contiguous() for name, tensor in weights.items()}
        for index, state in optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{index}/{name}": tensor.contiguous() for name, tensor in state.items()}
        metadata = {"progress": msgspec.json.encode(progress).decode()}
        write_atomically(self.folder / CHECKPOINT, safetensors.torch.save(tensors, metadata))

    def mark_newest(self) -> None:
        write_atomically(_newest_pointer(), bytes(self.folder.resolve()))

    def load(self) -> Progress:
        return self.restore(torch.nn.Module())

    def restore(self, holder: torch.nn.Module, optimiser: torch.optim.Optimizer | None = None) -> Progress:
        """`holder` is the lesson, or has a part of it."""
        path = self.folder / CHECKPOINT
        if not self.has_checkpoint:
            raise InputError(f"{self.folder} has no weights yet; run `edgeosr train` again to go on with it")
        try:
            with safetensors.safe_open(path, "pt") as file:
                tensors = {tuple(key.split("/")): file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
                progress = msgspec.json.decode(file.metadata()["progress"], type=Progress)
            holder.load_state_dict(
                {name: tensors["weights", name.replace(_AGAIN, "model.")] for name in holder.state_dict()}
            )
        except (safetensors.SafetensorError, msgspec.DecodeError, RuntimeError, KeyError, TypeError):
            raise InputError(f"{path} is damaged or belongs to another run; delete it to train afresh") from None
        if optimiser:
            state: dict[int, dict[str, torch.Tensor]] = {}
            for key, tensor in tensors.items():
                if key[0] == "optimiser":
                    state.setdefault(int(key[1]), {})[key[2]] = tensor
            optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
        return progress


def _newest_pointer() -> Path:
    return platformdirs.user_state_path("edgeosr") / "newest-run"


def newest_run() -> Run:
    """The run saved last: the one that this user trained last, wherever it is, or any under ./runs."""
    candidates = list(Path("runs").glob(f"*/{CHECKPOINT}"))
    if _newest_pointer().exists():
        candidates += Path(os.fsdecode(_newest_pointer().read_bytes())).glob(CHECKPOINT)
    if not candidates:
        raise InputError("there is no training run yet; run `edgeosr train` first, or name a run's folder")
    return Run(max(candidates, key=lambda path: path.stat().st_mtime).parent)
