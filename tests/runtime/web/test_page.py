"""The page in Chromium, and the metrics in Prometheus's parser, against a real daemon."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest
from helpers import COMMAND, WAVEFORMS, command_here, daemon, noise, wait_for, with_pulses
from prometheus_client.parser import text_string_to_metric_families

from edgeosr.dsp.formats import sample_format

SENSOR, CLASS, EMITTER = "<img src=x onerror=alert(1)>", '<script>alert("2\\n")</script>', "=1+1 '&amp;'"
OUTPUT = 'a"} 1\nforged 2\\<b>.jsonl'
TRAINS = [WAVEFORMS[name](600, carrier, 12) for name, carrier in (("LFM", 0.1), ("wobble", -0.2), ("hops", 0.3))]
PLACED = [(22_000 + 4000 * index, TRAINS[index % 3]) for index in range(36)]
SAMPLES = sample_format("ci16_le").from_float(with_pulses(noise(168_000), *PLACED)).tobytes()
FLAGS = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"


def fetch(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=60) as response:
        return response.read().decode()


def feed(running):
    """A datagram at a time, so that a busy machine loses none. Each ends between two pulses."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
        for first in range(0, len(SAMPLES), 64_000):
            before = running.status().counters["samples_in"]
            sender.sendto(SAMPLES[first : first + 64_000], running.address)
            wait_for(lambda before=before: running.status().counters["samples_in"] > before)


@pytest.fixture
def running():
    """It has an enrolled class, a named emitter and a group of unknown pulses."""
    options = "--input", "udp://127.0.0.1:0", "--format", "ci16_le", "--rate", 1e6, "--frequency", 100e6
    with daemon(*options, "--precision", "fp32", "--web", 0, "--sensor", SENSOR, "--output", OUTPUT) as started:
        feed(started)
        started.wait_for_pulses(36)
        groups = json.loads(command_here("pulses", "list", "--json", "--state", "state"))["groups"]
        command_here("enroll", CLASS, f"g{groups[0]['id']}", "--state", "state")
        command_here("emitters", "name", 1, EMITTER, "--state", "state")
        feed(started)
        started.wait_for_pulses(72)
        yield started


@pytest.fixture
def browser():
    webdriver = pytest.importorskip("selenium.webdriver")
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("Chromium or its driver is not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in (*FLAGS.split(), "disable-sync", "window-size=1400,1400", *["no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def test_the_metrics_agree_with_the_status_and_names_stay_text(running):
    status = running.status()
    families = text_string_to_metric_families(fetch(f"{status.web}metrics"))
    samples = [sample for family in families for sample in family.samples]

    def total(name, **labels):
        found = [
            each.value for each in samples if each.name == f"edgeosr_{name}" and labels.items() <= each.labels.items()
        ]
        return sum(found) if found else None

    assert all(each.name.startswith(("edgeosr_", "process_")) for each in samples)
    assert {name: total(f"{name}_total") for name in status.counters} == status.counters
    assert total("samples_in_total") == len(SAMPLES) // 2
    assert total("info", sensor=SENSOR, bundle=status.bundle) == 1
    assert total("thresholds_version") == 2
    assert total("emitters") == len(json.loads(command_here("emitters", "list", "--json", "--state", "state")))
    assert total("noise_dbfs") == pytest.approx(-50.5, abs=1)
    assert total("reports_sent_total", output=OUTPUT) > 36
    assert total("reports_dropped_total", output=OUTPUT) == total("reports_held", output=OUTPUT) == 0
    running.stop()
    reports = [each for each in map(json.loads, Path(OUTPUT).read_text().splitlines()) if each["type"] == "pulse"]
    assert total("verdicts_total", verdict="unknown") == sum(each["label"] is None for each in reports)
    for label in (CLASS, "LFM"):
        named = sum(each["label"] == label for each in reports)
        assert total("verdicts_total", verdict="known", **{"class": label}) == named >= 10


COUNT_PIXELS = """
const [selector, wanted, from] = arguments, canvas = document.querySelector(selector);
if (!canvas) return 0;
const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
copy.drawImage(canvas, 0, 0);
const { data } = copy.getImageData(0, from, canvas.width, canvas.height);
return data.filter((_, at) => at % 4 === 0 && wanted.every((each, n) => Math.abs(data[at + n] - each) < 25)).length;
"""


def test_the_page_fills_keeps_to_itself_and_says_when_the_daemon_stops_answering(browser, running):
    def text(name):
        return browser.execute_script("return document.getElementById(arguments[0]).textContent", name)

    def marks_are_drawn():
        feed(running)
        colours = (0x5F, 0xE0, 0xA8), (0xFF, 0xAB, 0x45)
        return all(browser.execute_script(COUNT_PIXELS, "#waterfall canvas", each, 104) for each in colours)

    browser.get(url := running.status().web)
    wait_for(marks_are_drawn)
    wait_for(lambda: browser.execute_script(COUNT_PIXELS, "#groups canvas", (255, 255, 255), 0))
    wait_for(lambda: CLASS in text("pulses"))
    assert text("sensor") == SENSOR
    assert EMITTER in text("emitters")
    assert re.search(r"LFM100\.(09|10)\d", text("emitters"))
    assert all(each in text("thresholds") for each in (CLASS, EMITTER, "version 2", "1%"))
    assert CLASS in text("groups")
    assert OUTPUT in text("outputs")
    assert re.search(r"Noise floor-5[01]\.\d dBFS", text("health"))
    assert browser.execute_script("return document.querySelectorAll('body script, img, b').length") == 0

    browser.execute_cdp_cmd(
        "Emulation.setDeviceMetricsOverride", {"width": 360, "height": 740, "deviceScaleFactor": 2, "mobile": True}
    )
    assert browser.execute_script("return document.documentElement.scrollWidth") == 360
    assert browser.get_log("browser") == []
    events = [json.loads(each["message"])["message"] for each in browser.get_log("performance")]
    requests = [each["params"] for each in events if each["method"] == "Network.requestWillBeSent"]
    asked = {each["request"]["url"] for each in requests if each["documentURL"] == url}
    assert f"{url}overview.json" in asked
    assert all(each.startswith(url) for each in asked)

    banner = browser.find_element("id", "lost")
    wait_for(lambda: not banner.is_displayed())
    running.stop()
    wait_for(banner.is_displayed)
    assert "The daemon is not answering" in banner.text


def test_the_demo_serves_the_page_and_takes_it_down_when_it_is_stopped():
    with subprocess.Popen([*COMMAND, "demo", "--web"], stdout=subprocess.PIPE, text=True) as demo:
        try:
            url = re.search(r"http://\S+", demo.stdout.readline())[0]
            assert "<title>edgeosr</title>" in fetch(url)
            wait_for(lambda: len(json.loads(fetch(f"{url}overview.json"))["emitters"]) >= 7)
            assert wait_for(lambda: json.loads(fetch(f"{url}groups.json"))["groups"])
        finally:
            demo.send_signal(signal.SIGTERM)
        assert "Emitters" in demo.communicate(timeout=120)[0]
    assert demo.returncode == 0
    with pytest.raises(OSError, match="refused"):
        fetch(url)


def test_a_daemon_with_no_page_and_no_key_imports_nothing_for_them():
    code = "import sys, helpers; helpers.run_here(helpers.chirp_train(1)); print(*sys.modules)"
    code = f"import sys; sys.path[:0] = {sys.path!r}; {code}"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "edgeosr.runtime.daemon" in modules
    assert not {"cryptography", "prometheus_client", "edgeosr.runtime.web"} & set(modules)
