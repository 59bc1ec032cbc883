"""The gate and the operator's end, joined in one process by a link that a test can spoil."""

import random
import time
import zipfile
from pathlib import Path

import msgspec
import pytest
from helpers import FIXTURES, command_here
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edgeosr.errors import InputError
from edgeosr.field import commands
from edgeosr.field.desk import Desk
from edgeosr.field.host import NoDaemon
from edgeosr.field.keys import Signer
from edgeosr.field.state import State
from edgeosr.files import digest_of
from edgeosr.openset.thresholds import Rule, Thresholds
from edgeosr.runtime.control.exchange import Exchange
from edgeosr.runtime.control.gate import Gate
from edgeosr.runtime.control.remote import RemoteSession
from edgeosr.runtime.counters import Counters
from edgeosr.wire.control import read_answer
from edgeosr.wire.frames import unseal


class Unplugged(Exception):
    pass


def unplug():
    raise Unplugged


class Link:
    """`sent` has every payload that went to the sensor, and `fate` says whether a frame arrives."""

    byte_s = 0.0

    def __init__(self):
        self.sent, self._answers, self.fate = [], [], lambda: True
        self.restart()

    def restart(self, sensor="mast"):
        self.counters, self.state = Counters(), State("state")
        self.gate = Gate(sensor, Desk(self.state, NoDaemon(self.state, "lpi11-d1")), self.counters)

    def send(self, frame):
        self.sent.append(unseal(frame)[2])
        if self.fate() and (answer := self.gate.answer(self.sent[-1], "a test's link")) and self.fate():
            self._answers.append(read_answer(answer))

    def receive(self, wait_s):
        answers, self._answers = self._answers, []
        time.sleep(0 if answers else wait_s)
        return answers

    def session(self, sensor="mast", key="ours.key"):
        return RemoteSession(Exchange(self, "the link", sensor, Signer(Path(key))), Path("pulls"), lambda *_: None)

    def refused(self):
        return {name[9:]: count for name, count in msgspec.structs.asdict(self.counters).items() if count}


@pytest.fixture
def link(monkeypatch):
    for name, seconds in (("_RETRY_S", 0.02), ("_REFUSED_S", 0.05), ("_GIVE_UP_S", 3)):
        monkeypatch.setattr(f"edgeosr.runtime.control.exchange.{name}", seconds)
    for name in ("ours", "theirs"):
        command_here("keys", "create", "--out", f"{name}.key")
    command_here("keys", "install", "ours.pub", "--state", "state")
    return Link()


def withheld(link, command):
    """A signed command that has not reached the sensor."""
    session = link.session()
    session.ask(commands.GetStatus())
    link.fate = unplug
    with pytest.raises(Unplugged):
        session.ask(command)
    link.fate = lambda: True
    return link.sent[-1]


def test_a_command_is_done_once_however_its_frames_are_lost(link):
    rng = random.Random(0)
    link.fate, session = lambda: rng.random() > 0.3, link.session()
    assert [session.ask(commands.SetRate(0.1)).version for _ in range(12)] == list(range(1, 13))
    history = session.ask(commands.History(0))
    assert history[-1].origin == f"key {Signer(Path('ours.key')).id} over a test's link"
    assert (len(history), link.refused()) == (13, {"accepted": 13})


def test_an_answer_too_large_for_a_frame_comes_as_a_file(link):
    rates = [random.Random(each).random() for each in range(300)]
    for version, rate in enumerate(rates, 1):
        link.state.add_version(Thresholds(version=version, false_reject=rate))
    assert [each.false_reject for each in link.session().ask(commands.History(300))] == rates
    assert len(link.sent) > 4


def test_a_recorded_command_is_void_at_once_and_after_a_restart(link):
    link.session().ask(commands.SetRate(0.5))
    recorded = link.sent[-1]
    for restarted in (False, True):
        if restarted:
            link.restart()
        link.gate.answer(recorded, "")
        assert link.counters.commands_replayed == 1
    assert link.state.versions() == [0, 1]


def test_a_command_that_was_held_back_is_void_after_a_later_one_or_a_while(link, monkeypatch):
    old = withheld(link, commands.SetRate(0.5))
    link.session().ask(commands.SetRate(0.1))
    link.gate.answer(old, "")
    old = withheld(link, commands.SetRate(0.5))
    monkeypatch.setattr("edgeosr.runtime.control.gate._FRESH_NS", 1)
    link.gate.answer(old, "")
    assert (link.counters.commands_replayed, link.state.thresholds().false_reject) == (2, 0.1)


def test_no_altered_bit_and_no_missing_signature_gets_by(link):
    good = withheld(link, commands.SetRate(0.5))
    forged = [good[:at] + bytes([good[at] ^ 1 << at % 8]) + good[at + 1 :] for at in range(len(good))]
    for each in (*forged, good[72:], bytes(72) + good[72:]):
        assert len(link.gate.answer(each, "") or b"") < len(each)
    assert (link.refused(), link.state.versions()) == ({"unsigned": len(good) + 2}, [0])
    link.gate.answer(good, "")
    link.session().ask(commands.Show())
    assert link.state.versions() == [0, 1]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.binary(max_size=200))
def test_any_bytes_are_refused_and_counted(link, payload):
    before = link.counters.commands_unsigned
    link.gate.answer(payload, "")
    assert link.counters.commands_unsigned == before + 1


def test_another_sensors_name_or_an_unknown_key_is_refused_by_name(link):
    with pytest.raises(InputError, match="is not 'other'"):
        link.session(sensor="other").ask(commands.SetRate(0.5))
    with pytest.raises(InputError, match="does not have key"):
        link.session(key="theirs.key").ask(commands.SetRate(0.5))
    assert link.refused().keys() == {"misaddressed", "unsigned"}


def test_keys_are_changed_over_the_link_and_with_none_nothing_is_answered(link):
    ours, theirs = (Signer(Path(f"{name}.key")).id for name in ("ours", "theirs"))
    assert Path("ours.key").stat().st_mode & 0o077 == 0
    with pytest.raises(InputError, match="cannot remove itself"):
        link.session().ask(commands.ChangeKeys(remove=ours))
    with pytest.raises(InputError, match="keep the private key off the sensor"):
        command_here("keys", "install", "theirs.key", "--state", "state")
    command_here("keys", "install", "theirs.pub", "--state", "state")
    link.restart()
    assert link.session(key="theirs.key").ask(commands.ChangeKeys(remove=ours)) == [theirs]
    assert "remote control is off" in command_here("keys", "remove", theirs, "--state", "state")
    link.restart()
    assert link.gate.answer(link.sent[-1], "") is None


def test_a_restart_in_mid_command_is_told_and_the_command_is_not_sent_again(link):
    session = link.session()
    session.ask(commands.Show())
    link.restart()
    with pytest.raises(InputError, match="restarted"):
        session.ask(commands.SetRate(0.5))
    assert link.state.versions() == [0]


def test_transfers_go_on_after_a_break_and_a_restart_and_send_little_twice(link):
    content, rng = random.Random(0).randbytes(300_000), random.Random(1)
    link.state.add_taught(content)
    link.state.add_version(Thresholds(version=1, rules=[Rule(1, "class", digest := digest_of(content), label="new")]))
    for transfer in (lambda: link.session().fetch(commands.OfferClass("new")), lambda: link.session().send(content)):
        link.sent.clear()
        link.fate = lambda: rng.random() > 0.02 if len(link.sent) < 200 else unplug()
        with pytest.raises(Unplugged):
            transfer()
        link.restart()
        link.fate = lambda: rng.random() > 0.02
        assert transfer() in (content, digest)
        assert 293 < len(link.sent) < 370
    assert Path("state/transfers", digest).read_bytes() == content


def test_with_a_key_only_a_bundle_that_it_signed_is_installed_or_run(link):
    def install(name):
        return link.session().ask(commands.Install(link.session().send(Path(name).read_bytes())))

    tiny = FIXTURES / "format-1.eosr"
    for name in ("ours", "theirs"):
        command_here("sign", tiny, "--key", f"{name}.key", "--out", f"{name}.eosr")
    with zipfile.ZipFile("ours.eosr") as signed, zipfile.ZipFile("altered.eosr", "w") as altered:
        for name in signed.namelist():
            altered.writestr(name, signed.read(name).replace(b'"format-1"', b'"format-2"'))
    for name, cause in ((tiny, "is not signed"), ("theirs.eosr", "no valid signature"), ("altered.eosr", "no valid")):
        with pytest.raises(InputError, match=cause):
            install(name)
        for command in (("install", name), ("run", "--input", "-", "--bundle", name)):
            with pytest.raises(InputError, match=cause):
                command_here(*command, "--state", "state")
    assert not link.state.installs().bundles
    assert install("ours.eosr").bundle.startswith("format-1@")
