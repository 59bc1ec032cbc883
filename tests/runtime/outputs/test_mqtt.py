"""Against a real mosquitto."""

import json
import signal
import socket
import subprocess
import threading
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import quote, unquote

import pytest
from helpers import chirp_train, daemon, pulses_in, records, wait_for
from mosquitto import PASSWORD, Mosquitto
from reports import event, heartbeat, pulse, reporting, settle, summary

from edgeosr.errors import InputError
from edgeosr.runtime.config import Mqtt
from edgeosr.runtime.listener import Listener
from edgeosr.runtime.outputs.broker_address import parse_destination


@pytest.fixture
def broker(tmp_path_factory, monkeypatch):
    for name in ("holdover._QUIET_S", "holdover._PROBE_S", "broker._LAST_RETRY_S", "broker._FIRST_RETRY_S"):
        monkeypatch.setattr(f"edgeosr.runtime.outputs.{name}", 0.05)
    running = Mosquitto(tmp_path_factory.mktemp("broker"))
    running.start()
    yield running
    running.stop()


def heard(messages, kind):
    return [each for message in list(messages) if message.topic.endswith(kind) for each in records(message.payload)]


def states(messages):
    return [each["state"] for each in heard(messages, "/status")]


def test_a_daemon_reports_over_tls_flushes_on_sigterm_and_never_shows_its_password(broker):
    outputs = [f"mqtts://127.0.0.1:{broker.tls}/site/radar", "out.jsonl", "out.csv", "out.sigmf-meta"]
    settings = "".join(f"{name} = {json.dumps(value)}\n" for name, value in broker.trusting.items())
    (config := broker.folder / "config.toml").write_text(
        f'input = "udp://127.0.0.1:0"\nformat = "cf32_le"\nrate = 1e6\nsensor = "a/+#% b"\nprecision = "fp32"\n'
        f"output = {json.dumps(outputs)}\n[mqtt]\n{settings}"
    )
    with broker.subscriber() as messages, daemon("--config", config, stderr=subprocess.PIPE) as running:
        samples = chirp_train(4)
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
            for start in range(0, len(samples), 4000):
                sender.sendto(samples[start : start + 4000].tobytes(), running.address)
                wait_for(lambda: running.status().counters["samples_in"] > start)  # noqa: B023
        running.stop()
        wait_for(lambda: states(messages) == ["running", "stopped"], 30)
    every = records(Path("out.jsonl").read_text())
    assert [each for each in heard(messages, "") if each["type"] != "status"] == every
    assert len(pulses_in(every)) == len(json.loads(Path("out.sigmf-meta").read_text())["annotations"]) == 4
    assert len(Path("out.csv").read_text().splitlines()) == 5
    for message in messages:
        record, levels = json.loads(message.payload), message.topic.split("/")
        assert list(map(unquote, levels)) == ["site", "radar", "a/+#% b", record["type"]]
    left = [path.read_bytes() for path in Path().rglob("*") if path.is_file()]
    assert not any(b"s3cret" in each for each in (*left, running.process.stderr.read()))


def test_pulses_have_a_message_each_until_they_are_many_and_a_run_on_a_file_drops_none(broker):
    url = f"mqtt://mast:{quote(PASSWORD, safe='')}@127.0.0.1:{broker.plain}"
    with broker.subscriber() as messages:
        with reporting(url, live=False) as output:
            settle(output, [*map(pulse, range(100)), summary(100, 1)])
            for start in range(101, 30_101, 1000):
                output.offer(list(map(pulse, range(start, start + 1000))))
        wait_for(lambda: messages and b'"seq":30100' in messages[-1].payload, 30)
    assert [each["seq"] for each in heard(messages, "")] == list(range(30_101))
    sizes = [len(message.payload.splitlines()) for message in messages]
    assert (sizes[:101], max(sizes), len(sizes) < 300) == ([1] * 101, 256, True)
    assert (output.name, output.status().sent) == (f"mqtt://127.0.0.1:{broker.plain}", 30_101)


def test_the_password_may_be_in_a_file_or_the_environment_and_a_certificate_may_be_asked_for(broker, monkeypatch):
    Path("password").write_bytes(b"\xef\xbb\xbf" + PASSWORD.encode() + b"\r\n")
    own = f"certificate_file={broker.folder}/client.pem&key_file={broker.folder}/client.key"
    url = f"mqtts://mast@127.0.0.1:{broker.mutual}?ca_file={broker.folder}/broker.pem&{own}"
    for variable, more in (("wrong", "&password_file=password"), (PASSWORD, "")):
        monkeypatch.setenv("EDGEOSR_MQTT_PASSWORD", variable)
        with reporting(url + more, live=False) as output:
            output.offer([pulse(0)])
        assert output.status().sent == 1


def test_each_way_to_be_turned_away_is_named_without_the_password(broker, caplog):
    plain, tls, trusting = f"mqtt://127.0.0.1:{broker.plain}", f"mqtts://127.0.0.1:{broker.tls}", broker.trusting
    login = f"mast:{quote(PASSWORD, safe='')}@127.0.0.1"
    for url, settings, named in (
        (tls, trusting | {"password": "s3cret too"}, "refused the login"),
        (tls, trusting | {"username": "guest"}, "refused edgeosr/s/pulse .Not authorized"),
        (tls, broker.login, "not trusted"),
        (tls.replace("127.0.0.1", "localhost"), trusting, "not trusted"),
        (tls, trusting | {"ca_file": "none.pem"}, "ca_file none.pem: No such file"),
        (tls, trusting | {"certificate_file": trusting["ca_file"]}, "certificate_file .* PEM"),
        (f"mqtts://127.0.0.1:{broker.mutual}", trusting, "may need a certificate_file"),
        (tls.replace("mqtts", "mqtt"), broker.login, "mqtts://"),
        (plain.replace("mqtt", "mqtts"), trusting, "mqtt:// or mqtts://"),
        (plain, trusting, "would not use TLS"),
        (plain, {"password": PASSWORD}, "no user"),
        (f"{plain}/a/#", {}, "no . or #"),
        (f"{plain}?cafile=x", {}, "did you mean ca_file"),
        (f"{plain}?password=s3cret", {}, "cannot be an option"),
        (f"mqqt://{login}:{broker.plain}", {}, "did you mean mqtt"),
        (f"mqtt://{login}:port", {}, "not valid"),
        (f"mqtt://mast:{PASSWORD}@127.0.0.1:{broker.plain}", {}, "%2F"),
    ):
        with pytest.raises(InputError, match=named) as refusal, reporting(url, False, mqtt=settings) as output:
            output.offer([pulse(0)])
        assert "s3cret" not in str(refusal.value) + caplog.text


def test_a_password_goes_in_clear_only_to_loopback_unless_that_is_allowed(broker):
    # This address is not a loopback one, yet it reaches the same broker.
    url = f"mqtt://0.0.0.0:{broker.plain}"
    with pytest.raises(InputError, match="unencrypted"), reporting(url, mqtt=broker.login):
        pass
    with reporting(url, False, mqtt=broker.login | {"allow_clear_password": True}) as output:
        output.offer([pulse(0)])
    assert output.status().sent == 1


def test_events_wait_for_a_broker_that_is_away_at_the_start_and_again_later(broker):
    broker.stop()
    with reporting(f"mqtts://127.0.0.1:{broker.tls}", mqtt=broker.trusting) as output:
        for outage in (1, 2):
            settle(output, [pulse(10 * outage), event(10 * outage + 1), summary(10 * outage + 2, 1)])
            assert output.trouble.startswith(f"cannot write to mqtts://127.0.0.1:{broker.tls}: ")
            broker.start()
            wait_for(lambda: output.status().sent == 2 * outage and not output.trouble, 30)  # noqa: B023
            with broker.subscriber() as messages:
                wait_for(lambda: states(messages) == ["running"], 30)
            broker.stop()
    assert (output.status().left_out, output.status().held) == ({"pulse": 2}, 0)


def test_a_stalled_broker_holds_up_no_live_daemon_and_fails_a_run_on_a_file(broker, monkeypatch):
    url = f"mqtt://127.0.0.1:{broker.plain}"
    with pytest.raises(InputError, match="has not answered"), reporting(url, False, mqtt=broker.login) as lossless:
        with reporting(url, mqtt=broker.login) as live:
            settle(live, [heartbeat(0)])
            settle(lossless, [pulse(0)])
            broker.process.send_signal(signal.SIGSTOP)
            monkeypatch.setattr("edgeosr.runtime.outputs.broker._ANSWER_S", 0.2)
            settle(live, [*map(pulse, range(1, 30_001)), event(30_001)])
            assert "has not answered" in live.trouble
        lossless.offer([pulse(1)])
    assert (live.status().sent, live.status().left_out, live.status().held) == (1, {"pulse": 30_000}, 1)


def test_the_broker_tells_of_a_sensor_that_is_lost_and_the_sensor_of_its_return(broker):
    with broker.subscriber() as messages, reporting(f"mqtt://127.0.0.1:{broker.plain}", mqtt=broker.login) as output:
        settle(output, [event(0)])
        output._sink._broker._client.socket().shutdown(socket.SHUT_RDWR)
        wait_for(lambda: states(messages) == ["running", "lost"], 30)
        output.offer([event(1)])
        wait_for(lambda: [each["seq"] for each in heard(messages, "/event")] == [0, 1], 30)
        assert states(messages) == ["running", "lost", "running"]


def test_a_broker_that_knows_no_version_5_is_spoken_to_in_3_1_1():
    def older_broker():
        for answer in (1, 0):
            with server.accept()[0] as connection:
                versions.append(connection.recv(1000)[8])
                connection.sendall(bytes([0x20, 2, 0, answer]))
                connection.recv(1000)

    versions = []
    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=older_broker, daemon=True).start()
        with reporting(f"mqtt://127.0.0.1:{server.getsockname()[1]}", live=False):
            assert versions == [5, 4]


def test_listen_hears_every_sensor_under_a_topic(broker):
    url = f"mqtts://127.0.0.1:{broker.tls}/site"
    with ExitStack() as stack:
        batches = Listener(parse_destination(url, Mqtt(**broker.trusting)), stack).batches()
        for sensor in ("one", "two"):
            with reporting(url, False, sensor=sensor, mqtt=broker.trusting) as output:
                output.offer([pulse(seq, sensor=sensor) for seq in range(600)])
        found = []
        wait_for(lambda: found.extend(next(batches)) or len(found) == 1200, 30)
    assert [(each["sensor"], each["seq"]) for each in found] == [(s, n) for s in ("one", "two") for n in range(600)]
