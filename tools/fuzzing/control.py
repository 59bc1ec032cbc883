"""Commands, from the link to the state folder. Each input meets a fresh copy of the tests' state.

A step is a command's body for the desk; a request, which is given a fresh token and signed here; the payload of a
command frame as it stands; or that of an answer.
"""

import contextlib
import shutil
import tempfile
from pathlib import Path

from edgeosr.errors import InputError
from edgeosr.field import commands as c
from edgeosr.field.desk import Desk
from edgeosr.field.host import NoDaemon
from edgeosr.field.keys import Signer, create_key
from edgeosr.field.state import State
from edgeosr.files import digest_of
from edgeosr.runtime.control.gate import Gate
from edgeosr.runtime.counters import Counters
from edgeosr.wire.control import Answer, Outcome, Request, read_answer
from edgeosr.wire.frames import BadFrame, Kind, seal
from fuzzing.steps import joined, parted
from fuzzing.tiny import FIXTURES, TINY

_BODY, _REQUEST, _PAYLOAD, _ANSWER = range(4)
_TOKEN = b"T" * 24
_CLASS = (FIXTURES / "class-1.eosp").read_bytes()
_KEYS = tempfile.TemporaryDirectory()
create_key(Path(_KEYS.name, "keys", "signing.key"))
_SIGNER = Signer(Path(_KEYS.name, "keys", "signing.key"))


def seeds() -> list[bytes]:
    some = c.Selection([(1, 9)], [], (-1e6, 1e10), newest=5)
    sent, file = digest_of(_CLASS), c.Offer(digest_of(b"abcd"), 4)
    series = [
        [c.GetStatus(), c.GetFrontEnd(), c.Show(), c.History(2), c.ListEmitters(), c.NameEmitter(1, "a")],
        [c.SetRate(0.1, "LFM"), c.RollBack(2), c.Forget(3)],
        [c.Limit("LFM", (1.0, 2.0), (1e-6, 1e-3)), c.Mute(band_hz=(1.0, 2.0), dry_run=True)],
        [c.ListPulses(some), c.Label(some, "LFM"), c.OfferPulses(some), c.OfferClass("wobble")],
        [c.ListPulses(c.Selection(groups=[1], verdict="unknown", nearest="LFM", labelled="a"))],
        [c.Calibrate(sent, 0.5)], [c.Enrol("new", some, sent, True)], [c.Reject(some, True)], [c.Mute(some)],
        [c.Put(file, 2, b"cd"), c.Put(file, 0, b"ab"), c.Have(file.digest), c.Get(file.digest, 1), c.Drop(file.digest)],
        [c.Install(sent, True), c.Install(), c.ChangeKeys(bytes(32), "0" * 16)],
    ]  # fmt: skip
    request = c.encode(Request("mast", _TOKEN, b"id", 0, c.encode(c.Have(sent))))
    answer = c.encode(Answer(b"id", 0, Outcome.DONE, _TOKEN, b"body"))
    framed = [(_REQUEST, request), (_REQUEST, request), (_PAYLOAD, bytes(72) + request), (_ANSWER, answer)]
    return [joined(framed), *(joined((_BODY, c.encode(each)) for each in some) for some in series)]


def _signed(gate: Gate, request: bytes) -> Answer | None:
    frame = gate.answer(_SIGNER.sign(b"edgeosr command\0", request) + request, "the fuzzer")
    return read_answer(frame) if frame else None


def _take_step(desk: Desk, gate: Gate, what: int, content: bytes, number: int) -> None:
    if what == _BODY:
        command = c.decode_command(content)
        with contextlib.suppress(InputError):
            c.encode(desk.do(command, "the fuzzer"))
    elif what == _REQUEST:
        token = _signed(gate, c.encode(Request("mast", b"", b"for a token", number, b""))).token
        answer = _signed(gate, content.replace(_TOKEN, token))
        assert not answer or b"the daemon failed" not in answer.body
    elif what == _PAYLOAD:
        frame = gate.answer(content, "the fuzzer")
        assert not frame or (read_answer(frame).outcome == Outcome.REFUSED and len(frame) < len(content))
    else:
        read_answer(seal(Kind.ANSWER, 0, content))


def attempt(data: bytes) -> None:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for source in (FIXTURES / "state", _KEYS.name):
            shutil.copytree(source, folder, dirs_exist_ok=True)
        Path(folder, "transfers").mkdir()
        Path(folder, "transfers", digest_of(_CLASS)).write_bytes(_CLASS)
        desk = Desk(state := State(folder), NoDaemon(state, str(TINY)))
        gate = Gate("mast", desk, Counters())
        for number, (what, content) in enumerate(list(parted(data))[:8]):
            with contextlib.suppress(InputError, BadFrame):
                _take_step(desk, gate, what, content, number)
