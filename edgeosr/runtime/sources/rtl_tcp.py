"""A dongle behind rtl_tcp, which takes its tuning from us."""

import logging
import select
import socket
import struct
import time

from edgeosr.errors import InputError
from edgeosr.runtime.address import Address, host_and_port
from edgeosr.runtime.counters import Counters
from edgeosr.runtime.sources.dial import Dial, Tuning
from edgeosr.runtime.sources.stream import SampleStream
from edgeosr.runtime.sources.transports import GATHER_BYTES, WAIT_S, Outage, Pace

log = logging.getLogger(__name__)

_FREQUENCY, _RATE, _MANUAL_GAIN, _GAIN, _PPM, _BIAS_TEE = 1, 2, 3, 4, 5, 14
_GREETING, _GREETING_BYTES = b"RTL0", 12
_CONNECT_S, _RETRY_S, _DEAD_AFTER_S = 1.0, 0.5, 10.0


def check_tuning(tuning: Tuning) -> None:
    rate, frequency = tuning.rate or 0, tuning.frequency or 0
    if not (0 <= round(frequency) < 1 << 32 and round(rate) < 1 << 32):
        raise InputError("rtl_tcp takes a frequency and a rate between 0 and 4.29e9")
    # Other radios are served in the same way, and have other rates.
    if not (225_000 < rate <= 300_000 or 900_000 < rate <= 3_200_000):
        log.warning("an RTL-SDR dongle ignores the rate %g; it takes 225,001 to 300,000, or 900,001 to 3.2e6", rate)


def _settings(address: Address) -> dict[int, int]:
    given = address.settings
    try:
        commands = {_MANUAL_GAIN: int(given.get("gain", "auto") != "auto")}
        commands |= {_GAIN: round(10 * float(given["gain"]))} if commands[_MANUAL_GAIN] else {}
        commands |= {_PPM: round(float(given["ppm"]))} if "ppm" in given else {}
        commands |= {_BIAS_TEE: ("0", "1").index(given["bias_tee"])} if "bias_tee" in given else {}
        if max(map(abs, commands.values())) <= 1000:
            return commands
    except (ValueError, OverflowError):
        pass
    raise InputError(f"{address.text}: gain is auto or up to 100 dB, ppm is up to 1000, and bias_tee is 0 or 1")


class RtlTcp(Outage):
    def __init__(self, address: Address, stream: SampleStream, dial: Dial, counters: Counters) -> None:
        super().__init__(stream.interrupt, counters)
        self._address, self._settings, self._stream, self._dial = address, _settings(address), stream, dial
        self._socket: socket.socket | None = None
        self._sent: dict[int, int] = {}
        self._greeting = b""
        self._pace, self._retry_at, self._heard_at = Pace(), 0.0, 0.0

    def close(self) -> None:
        if self._socket:
            self._socket.close()

    def read(self) -> bool:
        if time.monotonic() < self._retry_at:
            time.sleep(WAIT_S)
            return True
        try:
            self._socket = self._socket or self._connect()
            self._receive(self._socket)
        except (OSError, ValueError) as error:  # The second is for a name that no host can have.
            self.close()
            self._socket, self._retry_at = None, time.monotonic() + _RETRY_S
            where = host_and_port(self._address.place, self._address.port)
            self._fail(f"rtl_tcp at {where} cannot be read ({getattr(error, 'strerror', None) or error})")
        return True

    def _connect(self) -> socket.socket:
        self._sent, self._greeting, self._heard_at = {}, b"", time.monotonic()
        return socket.create_connection((self._address.place, self._address.port), _CONNECT_S)

    def _receive(self, server: socket.socket) -> None:
        greeted = len(self._greeting) == _GREETING_BYTES
        if greeted:
            self._command(server)
        self._pace.wait()
        if not select.select([server], [], [], WAIT_S)[0]:
            if time.monotonic() - self._heard_at > _DEAD_AFTER_S:
                raise OSError("it sends nothing, and may have another client")
            return
        if not (data := server.recv(GATHER_BYTES if greeted else _GREETING_BYTES - len(self._greeting))):
            raise OSError("it closed the connection")
        self._heard_at = time.monotonic()
        self._pace.note(full=len(data) == GATHER_BYTES)
        if greeted:
            self._stream.add(data)
            self.trouble = None
        else:
            self._greeting += data
            if not _GREETING.startswith(self._greeting[: len(_GREETING)]):
                raise OSError("some other kind of server is there")

    def _command(self, server: socket.socket) -> None:
        rate, frequency = self._dial.tuning
        wanted = {code: round(value) for code, value in ((_RATE, rate), (_FREQUENCY, frequency)) if value is not None}
        wanted |= self._settings
        if changes := [each for each in wanted.items() if each not in self._sent.items()]:
            server.sendall(b"".join(struct.pack(">BI", code, value % (1 << 32)) for code, value in changes))
            self._sent = wanted
