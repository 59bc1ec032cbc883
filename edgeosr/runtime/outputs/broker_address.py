"""Where an MQTT broker is, and how to log in to it."""

import contextlib
import ipaddress
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import msgspec

from edgeosr.errors import InputError
from edgeosr.files import suggestion
from edgeosr.runtime.address import LOOPBACK, Address, address_options, parse_address
from edgeosr.runtime.config import Mqtt

_VARIABLE = "EDGEOSR_MQTT_PASSWORD"
_PORTS = {"mqtt": 1883, "mqtts": 8883}
_SCHEMES = ("udp", "serial", *_PORTS)
_OPTIONS = ("reports", "budget", *(name for name in Mqtt.__struct_fields__ if name != "password"))


@dataclass(frozen=True)
class BrokerAddress(Address):
    """`text` never holds the password. `topic` is what all of a sensor's topics begin with."""

    topic: str = ""
    tls: bool = False
    mqtt: Mqtt = field(default=Mqtt(), repr=False)

    @property
    def live(self) -> bool:
        return True

    def password(self) -> str | None:
        settings = self.mqtt
        password = settings.password
        if password is None and settings.password_file:
            try:
                password = Path(settings.password_file).expanduser().read_text(encoding="utf-8-sig").rstrip("\r\n")
            except UnicodeDecodeError:
                raise InputError(f"{settings.password_file} is not UTF-8 text; save the password as that") from None
        if password is None and settings.username:
            password = os.environ.get(_VARIABLE)
        if password and not settings.username:
            raise InputError(f"{self.text} has a password but no user; give username under [mqtt], or USER@HOST")
        if password and not (self.tls or settings.allow_clear_password or _is_this_machine(self.place)):
            raise InputError(
                f"{self.text} would send its password unencrypted; use mqtts://, or set allow_clear_password = true"
            )
        return password or None


def _is_this_machine(host: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _settings(text: str, settings: Mqtt, given: dict[str, Any]) -> Mqtt:
    try:
        return msgspec.convert(msgspec.structs.asdict(settings) | given, Mqtt, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{text}: an option is not valid: {error}") from None


def parse_destination(written: str, settings: Mqtt) -> Address:
    """Any address that reports go to. A broker's may override `settings`, in its login and in its query."""
    scheme, mark, rest = written.partition("://")
    if not mark or scheme.lower() == "serial":
        return parse_address(written)
    # The password comes out before anything can quote it, even if the scheme is misspelt.
    login, _, rest = rest.rpartition("@")
    text = f"{scheme}://{rest}"
    if re.search(r"[?&,](pass|password|pwd?)=", written, re.IGNORECASE):
        raise InputError(f"a password cannot be an option in an address; give it under [mqtt], or in {_VARIABLE}")
    if set(login) & set("/?#"):
        raise InputError(f"{scheme}://: write / ? # in a login as %2F %3F %23, and @ in a topic or an option as %40")
    if scheme.lower() not in _SCHEMES:
        raise InputError(f"{text}: reports do not go by {scheme}://; {suggestion(scheme, _SCHEMES)}")
    if scheme.lower() not in _PORTS:
        return parse_address(text)
    try:
        port = (url := urlsplit(text, allow_fragments=False)).port
    except ValueError:
        raise InputError(f"a broker's host or port is not valid; write {scheme}://[USER@]HOST[:PORT][/TOPIC]") from None
    topic = unquote(url.path).strip("/") or "edgeosr"
    if set(topic) & set("+#") or not topic.isprintable() or len(topic) > 1000:
        raise InputError(f"{text}: give the plain start of a topic, with no + or #, such as /site/radar")
    query = dict(parse_qsl(url.query, keep_blank_values=True))
    if unknown := set(query) - set(_OPTIONS):
        raise InputError(f"{text}: there is no option {min(unknown)}; {suggestion(min(unknown), _OPTIONS)}")
    given = {name: query.pop(name) for name in Mqtt.__struct_fields__ if name in query}
    username, has_password, password = login.partition(":")
    given |= {"username": unquote(username)} if username else {}
    given |= {"password": unquote(password)} if has_password else {}
    options = address_options(text, "mqtt", urlencode(query))
    options |= {"topic": topic, "tls": url.scheme == "mqtts", "mqtt": _settings(text, settings, given)}
    return BrokerAddress(text, "mqtt", url.hostname or LOOPBACK, port or _PORTS[url.scheme], **options)
