"""The `edgeosr` command."""

import logging
import os
import sys
from typing import NoReturn

import typer

from edgeosr.cli import (
    bench,
    demo,
    distill,
    doctor,
    emitters,
    enroll,
    evaluate,
    export,
    inspect,
    install,
    keys,
    kit,
    listen,
    mute,
    pulses,
    recipe,
    run,
    sign,
    simulate,
    status,
    thresholds,
    train,
    tune,
)
from edgeosr.errors import GpuFault, InputError

_EXTRAS = {
    **dict.fromkeys(("torch", "onnx", "onnxscript"), "train"),
    **dict.fromkeys(("matplotlib", "jinja2"), "plot"),
    **dict.fromkeys(("dpkt", "h5py"), "formats"),
}

app = typer.Typer(
    help="Tell known radio pulses from new ones.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Drawing help with Rich would take twice as long.
)
for command in (
    *(demo.demo, recipe.recipe, simulate.simulate, inspect.inspect, train.train, distill.distill, export.export),
    *(evaluate.evaluate, kit.kit, install.install, run.run, listen.listen, status.status, doctor.doctor, bench.bench),
    *(enroll.enroll, mute.mute, tune.tune, sign.sign),
):
    app.command()(command)
app.command("push", help="Send a signed bundle to a sensor and install it; the same as `install --to`.")(
    install.install
)
app.command("pull", help="Fetch a sensor's kept pulses as SigMF; the same as `pulses save --to`.")(pulses.save)
for name, group in {
    "thresholds": thresholds.app,
    "pulses": pulses.app,
    "emitters": emitters.app,
    "keys": keys.app,
}.items():
    app.add_typer(group, name=name)
# A list of commands would otherwise cut each one's sentence short.
for typed in (app, *(each.typer_instance for each in app.registered_groups)):
    for each in typed.registered_commands if typed else ():
        each.short_help = (each.help or each.callback.__doc__ or "").partition("\n")[0]


def _fail(message: str, code: int = 2) -> NoReturn:
    print("edgeosr:", " ".join(message.splitlines()), file=sys.stderr)
    sys.exit(code)


def main() -> None:
    # NumPy's matrices here are small, and its pool of threads would only spin beside ours.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.basicConfig(format="edgeosr: %(message)s", level=logging.WARNING)
    logging.getLogger("edgeosr").setLevel(logging.INFO)
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name="edgeosr", standalone_mode=False))
    except InputError as error:
        _fail(str(error))
    except GpuFault as error:
        _fail(f"the GPU failed: {error}; if it happens again, run `edgeosr doctor`", 3)
    except typer.TyperException as error:
        _fail(f"{error.format_message()} See --help.")
    except ModuleNotFoundError as error:
        if error.name not in _EXTRAS:
            raise
        _fail(f'this needs {error.name}; in edgeosr\'s folder, run: pip install ".[{_EXTRAS[error.name]}]"')
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
