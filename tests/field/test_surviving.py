"""A change that is cut short, and a bundle that does not come up."""

import itertools
import json
import shutil
from pathlib import Path

import pytest
from helpers import FIXTURES, chirp_train, command_here, pulses_in, run_here

from edgeosr.field.state import State
from edgeosr.recognition.recogniser import Recogniser
from edgeosr.runtime.bookkeeper import Bookkeeper
from edgeosr.runtime.daemon import Daemon

INSTALL = ("install", FIXTURES / "format-1.eosr", "--precision", "fp32")


class PowerCut(BaseException):
    pass


def cut_power(*_):
    raise PowerCut


def running(state="state"):
    (report,) = pulses_in(run_here(chirp_train(1), state=state, keep_mb=0))
    return report["bundle"].partition("@")[0], report["thresholds"]


def warnings(state="state"):
    return json.loads(command_here("status", "--json", "--state", state))["warnings"]


@pytest.mark.parametrize(
    ("command", "new"), [(("enroll", "new", FIXTURES / "class-1.eosp"), ("radar", 1)), (INSTALL, ("format-1", 0))]
)
def test_a_cut_on_either_side_of_any_write_leaves_the_old_state_or_the_new(command, new, monkeypatch):
    outcomes, rename = [], Path.replace
    for cut_at in itertools.count():
        moments = itertools.count()

        def interrupted(path, target, cut_at=cut_at, moments=moments):
            if next(moments) != cut_at:
                rename(path, target)
                if next(moments) != cut_at:
                    return
            raise PowerCut

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", interrupted)
            try:
                command_here(*command, "--state", "state")
                break
            except PowerCut:
                pass
        outcomes.append(running())
        assert not [each for each in warnings() if "not in use" in each]
        shutil.rmtree("state")
    assert [each for each, _ in itertools.groupby(outcomes)] == [("radar", 0), new]


def test_a_new_bundle_that_does_not_open_is_given_up_at_the_start():
    command_here(*INSTALL, "--state", "state")
    Path(State("state").bundle_name()).write_bytes(b"worn out")
    assert running() == ("radar", 0)
    assert "given up" in warnings()[0]


def test_a_new_bundle_under_which_the_daemon_fails_is_given_up_but_a_proven_one_is_not(monkeypatch):
    def fail_once_running():
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(Bookkeeper, "count", lambda *_: 1 / 0)
            running()

    command_here(*INSTALL, "--state", "state")
    fail_once_running()
    assert running()[0] == "radar"
    command_here(*INSTALL, "--state", "state")
    assert running()[0] == "format-1"
    fail_once_running()
    assert running()[0] == "format-1"


# A watchdog's kill, like a power cut, gives the daemon no chance to note anything.
@pytest.mark.parametrize("dying_in", [(Recogniser, "judge"), (Daemon, "run")])
def test_a_new_bundle_is_given_up_after_three_daemons_die_with_it(dying_in, monkeypatch):
    command_here(*INSTALL, "--state", "state")
    untried = State("state").installs()
    for deaths, bundle in ((2, "format-1"), (3, "radar")):
        State("state").note_installs(untried)
        for _ in range(deaths):
            with monkeypatch.context() as patch, pytest.raises(PowerCut):
                patch.setattr(*dying_in, cut_power)
                running()
        assert running()[0] == bundle
