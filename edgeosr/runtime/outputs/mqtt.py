"""Records as MQTT messages, on a topic for each sensor and type of record."""

from contextlib import ExitStack
from urllib.parse import quote

import msgspec

from edgeosr.errors import InputError
from edgeosr.runtime.outputs.allowance import Allowance
from edgeosr.runtime.outputs.broker import Broker, Message
from edgeosr.runtime.outputs.broker_address import BrokerAddress
from edgeosr.runtime.outputs.sinks import Sink
from edgeosr.wire.records import Record, kind_of, order_of, pulses_apart, to_lines

# A message costs as much as a hundred pulses in one, so each pulse has its own only while they are this few.
_SINGLES_PER_S, _SINGLES_AT_ONCE = 50, 500


def _level(name: str) -> str:
    """A name as one level of a topic. `urllib.parse.unquote` gives it back."""
    return "".join(quote(each, safe="") if each in "%/+#" or not each.isprintable() else each for each in name)


class Publisher(Sink):
    """A `live` sensor also keeps a retained message that says whether it is there."""

    certain = gathers = True

    def __init__(self, address: BrokerAddress, sensor: str, live: bool, stack: ExitStack) -> None:
        self._topic, self._sensor, self._live = f"{address.topic}/{_level(sensor)}", sensor, live
        self._per_message, self._singles = (
            address.mqtt.pulses_per_message,
            Allowance(_SINGLES_PER_S, _SINGLES_AT_ONCE),
        )
        self._broker = Broker(address, self._presence("lost") if live else None)
        stack.callback(self._broker.close)
        if not live:
            try:
                self._connect()
            except OSError as error:
                raise InputError(f"cannot write to {address.text}: {error}") from None
            self._broker.disconnect()  # Nothing would keep it alive while engines are built.

    def write(self, records: list[Record]) -> int:
        self._connect()
        pulses, others = pulses_apart(records)
        step = 1 if self._singles.spend(len(pulses)) else self._per_message
        groups = [pulses[start : start + step] for start in range(0, len(pulses), step)] + [[each] for each in others]
        groups.sort(key=lambda group: order_of(group[0]))
        messages = [Message(f"{self._topic}/{kind_of(group[0])}", to_lines(group)[:-1]) for group in groups]
        self._broker.publish(messages)
        return sum(len(each.topic) + len(each.payload) for each in messages)

    def tend(self) -> None:
        self._connect()
        self._broker.poll(0)

    def finish(self) -> None:
        if self._live and self._broker.connected:
            self._broker.publish([self._presence("stopped")])
        self._broker.disconnect()

    def _connect(self) -> None:
        if self._broker.connect() and self._live:
            self._broker.publish([self._presence("running")])

    def _presence(self, state: str) -> Message:
        record = {"type": "status", "sensor": self._sensor, "state": state}
        return Message(f"{self._topic}/status", msgspec.json.encode(record), retain=True)
