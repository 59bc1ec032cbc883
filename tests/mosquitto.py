"""A real broker on loopback, with a login, a plain port, a TLS port, and one that asks for a client's certificate."""

import contextlib
import datetime
import getpass
import ipaddress
import os
import shutil
import socket
import subprocess
from contextlib import ExitStack

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from helpers import wait_for
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

PASSWORD = "s3cret/#@ pass"
PROGRAM = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")


def certify(folder, name):
    """A certificate for 127.0.0.1 that is its own authority, and its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.timezone.utc)
    subject, day = x509.Name.from_rfc4514_string(f"CN={name}"), datetime.timedelta(1)
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - day, now + day)
    host = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    certificate, pem = builder.add_extension(host, False).sign(key, hashes.SHA256()), serialization.Encoding.PEM
    (folder / f"{name}.pem").write_bytes(certificate.public_bytes(pem))
    (folder / f"{name}.key").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )


class Mosquitto:
    """`mast` may do anything, and `guest` may only read."""

    def __init__(self, folder):
        if not PROGRAM:
            pytest.skip("mosquitto is not installed")
        self.folder = folder
        with ExitStack() as stack:
            probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
            self.plain, self.tls, self.mutual = (each.getsockname()[1] for each in probes)
        for name in ("broker", "client"):
            certify(folder, name)
        (folder / "users").write_text(f"mast:{PASSWORD}\nguest:{PASSWORD}\n")
        subprocess.run(["mosquitto_passwd", "-U", folder / "users"], check=True)
        (folder / "rights").write_text("user mast\ntopic #\nuser guest\ntopic read #\n")
        tls = "certfile broker.pem\nkeyfile broker.key\ncafile client.pem"
        (folder / "mosquitto.conf").write_text(
            f"user {getpass.getuser()}\npassword_file users\nacl_file rights\nmax_queued_messages 0\n"
            f"listener {self.tls} 127.0.0.1\n{tls}\nlistener {self.mutual} 127.0.0.1\n{tls}\nrequire_certificate true\n"
            f"listener {self.plain} 127.0.0.1\n"
        )
        self.login = {"username": "mast", "password": PASSWORD}
        self.trusting = self.login | {"ca_file": str(folder / "broker.pem")}

    def start(self):
        def listening():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.plain)) == 0

        self.process = subprocess.Popen([PROGRAM, "-c", "mosquitto.conf"], cwd=self.folder, stderr=subprocess.DEVNULL)
        wait_for(listening, 30)

    def stop(self):
        self.process.kill()
        self.process.wait()

    @contextlib.contextmanager
    def subscriber(self):
        """A list that fills with every message, from a client that is not ours."""
        client, messages, ready = Client(CallbackAPIVersion.VERSION2), [], []
        client.username_pw_set("guest", PASSWORD)
        client.on_message = lambda _, __, message: messages.append(message)
        client.on_subscribe = lambda *_: ready.append(True)
        client.connect("127.0.0.1", self.plain)
        client.subscribe("#")
        client.loop_start()
        try:
            wait_for(lambda: ready, 30)
            yield messages
        finally:
            client.disconnect()
            client.loop_stop()
