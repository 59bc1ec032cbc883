"""The manual's `sh` blocks are run, page by page. `bash` blocks need a board, a radio or hours, and are only parsed."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from helpers import udp_port

from edgeosr.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("firmware_bridge/*.md")])
SHORTER = {"--minutes 1\n": "--minutes 0.1\n", "--seconds 20\n": "--seconds 1\n"}


def blocks(page, kind):
    return "".join(re.findall(rf"^```{kind}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE))


def to_run(page):
    training = [pytest.mark.patient] if "edgeosr train" in blocks(page, "sh") else []
    return pytest.param(page, id=page.stem, marks=training)


@pytest.mark.parametrize("page", [to_run(each) for each in PAGES if blocks(each, "sh")])
def test_its_commands_work(page):
    script = blocks(page, "sh")
    for long, short in SHORTER.items():
        script = script.replace(long, short)
    with contextlib.ExitStack() as ports:
        for address in set(re.findall(r"127\.0\.0\.1:\d+", script)):
            script = script.replace(address, ports.enter_context(udp_port())[1].removeprefix("udp://"))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with subprocess.Popen(
        ["bash", "-ex", "-c", script], env=os.environ | {"PATH": path}, start_new_session=True
    ) as run:
        try:
            assert run.wait(600) == 0
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(run.pid, signal.SIGKILL)


@pytest.mark.parametrize(
    "page", [each for each in PAGES if "edgeosr " in blocks(each, "bash")], ids=lambda each: each.stem
)
def test_its_other_commands_parse(page):
    for line in re.findall(r"\bedgeosr (.*)", blocks(page, "bash").replace("\\\n", " ")):
        command, words = typer.main.get_command(app), shlex.split(line, comments=True)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        assert not command.make_context("edgeosr", words).args


@pytest.mark.parametrize("page", PAGES, ids=lambda each: each.stem)
def test_its_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], name
