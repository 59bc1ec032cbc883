"""A connection to an MQTT broker, driven by the one thread that uses it."""

import secrets
import socket
import ssl
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode

from edgeosr.errors import InputError
from edgeosr.runtime.outputs.broker_address import BrokerAddress

_KEEP_ALIVE_S, _ANSWER_S, _POLL_S = 15, 10.0, 0.25
_FIRST_RETRY_S, _LAST_RETRY_S = 0.25, 5.0


class Message(NamedTuple):
    topic: str
    payload: bytes
    retain: bool = False


class _Misunderstood(ConnectionError):
    """The broker may speak only an older version of MQTT."""


def _tls_context(address: BrokerAddress) -> ssl.SSLContext | None:
    settings = address.mqtt
    names = (settings.ca_file, settings.certificate_file, settings.key_file)
    ca, certificate, key = (Path(name).expanduser() if name else None for name in names)
    if not address.tls:
        if any(names):
            raise InputError(f"{address.text} is given certificates but would not use TLS; write mqtts://")
        return None
    if key and not certificate:
        raise InputError(f"{address.text} has a key_file but no certificate_file; give both")
    try:
        reading = f"ca_file {ca}"
        context = ssl.create_default_context(cafile=ca)
        if certificate:
            reading = f"certificate_file {certificate} with its key in {key or 'the same file'}"
            context.load_cert_chain(certificate, key, password="")  # Else OpenSSL would ask at the terminal.
    except OSError as error:
        cause = "give matching, unencrypted PEM files" if isinstance(error, ssl.SSLError) else error.strerror
        raise InputError(f"{address.text}: cannot use {reading}: {cause}") from None
    return context


class Broker:
    """Every method raises OSError when the broker is away, refuses or does not answer, and closes the connection."""

    def __init__(self, address: BrokerAddress, will: Message | None = None) -> None:
        self._address, self._will = address, will
        self._password, self._tls = address.password(), _tls_context(address)
        # Two clients with one id would keep throwing each other off.
        self._id = address.mqtt.client_id or f"edgeosr{secrets.token_hex(8)}"
        self._client: Client | None = None
        self._welcomed = False
        self._answers: dict[int, ReasonCode] = {}
        self._failure, self._retry_at, self._retry_s = "", 0.0, _FIRST_RETRY_S
        self.received: list[bytes] = []

    @property
    def connected(self) -> bool:
        return self._client is not None

    def connect(self) -> bool:
        """Returns whether this is a new connection. For a while after a failure, it only fails in the same way."""
        if self._client:
            return False
        if time.monotonic() < self._retry_at:
            raise ConnectionError(self._failure)
        try:
            # Version 5 is tried first, since only that says when a message is refused.
            self._connect(MQTTv5)
        except _Misunderstood:
            self._connect(MQTTv311)
        return True

    def publish(self, messages: list[Message]) -> None:
        """Returns when the broker has acknowledged every one."""
        self._exchange(
            lambda client: {client.publish(topic, payload, 1, retain).mid: topic for topic, payload, retain in messages}
        )

    def subscribe(self, topic: str) -> None:
        self._exchange(lambda client: {client.subscribe(topic, 1)[1] or 0: topic})

    def poll(self, timeout: float) -> None:
        """Take in what has arrived, and keep the connection alive."""
        client = self._open_client()
        try:
            lost = client.loop(timeout)
        except Exception:  # What paho raises on bytes that are not MQTT depends on its version.
            raise self._failed("its answer is not MQTT; check the port", _Misunderstood) from None
        if lost and not any(answer.is_failure for answer in self._answers.values()):
            advice = "it may need a certificate_file that it trusts" if self._tls else "if it uses TLS, write mqtts://"
            why = "the connection was lost" if self._welcomed else f"the broker hung up; {advice}"
            raise self._failed(why, _Misunderstood)

    def disconnect(self) -> None:
        """In good order, so that the broker does not send the will."""
        if self._client:
            self._client.disconnect()
        self.close()

    def close(self) -> None:
        client, self._client = self._client, None
        if client and (connection := client.socket()):
            connection.close()

    def _open_client(self) -> Client:
        if not (client := self._client):
            raise ConnectionError("the connection is closed")
        return client

    def _connect(self, protocol: MQTTProtocolVersion) -> None:
        client = self._client = Client(
            CallbackAPIVersion.VERSION2, self._id, protocol=protocol, reconnect_on_failure=False
        )
        self._welcomed = False
        client.connect_timeout = _ANSWER_S
        client.username_pw_set(self._address.mqtt.username, self._password)
        if self._tls:
            client.tls_set_context(self._tls)
        if self._will:
            client.will_set(self._will.topic, self._will.payload, 1, self._will.retain)
        answers, received = self._answers, self.received
        client.on_connect = lambda _, __, flags, answer, properties: answers.update({0: answer})
        client.on_publish = lambda _, __, number, answer, properties: answers.update({number: answer})
        client.on_subscribe = lambda _, __, number, given, properties: answers.update({number: given[0]})
        client.on_message = lambda _, __, message: received.append(bytes(message.payload))
        client.on_socket_open = _send_at_once

        def dial(client: Client) -> dict[int, str]:
            client.connect(self._address.place, self._address.port, _KEEP_ALIVE_S)
            return {0: "the login"}

        self._exchange(dial)
        self._welcomed = True

    def _exchange(self, ask: Callable[[Client], dict[int, str]]) -> None:
        """`ask` returns the numbers of the answers that are due, and what each is about."""
        client = self._open_client()
        self._answers.clear()
        try:
            due = ask(client)
        except ssl.SSLCertVerificationError as error:
            advice = "give its authority's certificate as ca_file, and the host name that it bears"
            raise self._failed(f"its certificate is not trusted ({error.verify_message}); {advice}") from None
        except (OSError, UnicodeError) as error:
            advice = "check the host, the port, and whether it is mqtt:// or mqtts://"
            raise self._failed(f"{getattr(error, 'strerror', None) or error}; {advice}") from None
        deadline = time.monotonic() + _ANSWER_S
        while due:
            if time.monotonic() > deadline:
                raise self._failed(f"the broker has not answered for {_ANSWER_S:g} s")
            self.poll(_POLL_S)
            while self._answers:
                number, answer = self._answers.popitem()
                about, deadline = due.pop(number, "a message"), time.monotonic() + _ANSWER_S
                if answer.is_failure:
                    kind = _Misunderstood if answer == "Unsupported protocol version" else ConnectionError
                    raise self._failed(f"the broker refused {about} ({answer}); check the user and its rights", kind)
        if self._welcomed:
            self._retry_s = _FIRST_RETRY_S

    def _failed(self, why: str, kind: type[ConnectionError] = ConnectionError) -> ConnectionError:
        self.close()
        self._failure, self._retry_at = why, time.monotonic() + self._retry_s
        self._retry_s = min(2 * self._retry_s, _LAST_RETRY_S)
        return kind(why)


def _send_at_once(client: Client, userdata: object, connection: Any) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
