// Whether the daemon is well: its state, figures, warnings, outputs and counters.

import { count, duration, element, fact, fill, fillPanel, fixed, percent, scaled, setText, table } from "./text.js";

const WINDOW_S = 5, SILENT_S = 3;
const TROUBLE = /_(lost|shed|invalid|incomplete|bad|errors|skipped|damaged)$/;

let history = [], heardAt = 0;

export function showState(text, className) {
  setText("state", text);
  document.getElementById("state").className = className;
}

// How fast a counter has lately risen.
function rate(name) {
  const [first, last] = [history[0], history.at(-1)];
  return (last.counters[name] - first.counters[name]) / (last.uptime_s - first.uptime_s) || 0;
}

function remember(status) {
  const last = history.at(-1);
  const restarted = last?.boot !== status.boot;
  if (restarted) heardAt = status.uptime_s - (status.health.input_rate ? 0 : SILENT_S);
  else if (last.counters.samples_in !== status.counters.samples_in) heardAt = status.uptime_s;
  history = restarted ? [status] : [...history.filter((each) => each.uptime_s > status.uptime_s - WINDOW_S), status];
}

function showFigures({ health, counters, outputs, noise_dbfs, uptime_s }) {
  const pulses = rate("known") + rate("unknown");
  const missed = counters.samples_lost + counters.samples_shed;
  const dropped = outputs.reduce((sum, each) => sum + each.dropped, 0);
  fill(document.getElementById("figures"), [
    fact("Input", scaled(health.input_rate, "S/s")),
    fact("Noise floor", fixed(noise_dbfs, 1, " dBFS")),
    fact("Clipped", percent(health.clipped_share), health.clipped_share ? "bad" : ""),
    fact("Pulses/s", fixed(pulses, pulses < 10 ? 1 : 0)),
    fact("Unknown", pulses ? percent(rate("unknown") / pulses) : "–", rate("unknown") ? "unknown" : ""),
    fact("Latency, 99%", fixed(health.latency_ms, 1, " ms")),
    fact("Samples missed", count(missed), missed ? "bad" : ""),
    fact("Reports left out", count(dropped), dropped ? "bad" : ""),
    fact("Running for", duration(uptime_s)),
  ]);
}

function showOutputs({ outputs, counters }) {
  const rows = outputs.map((each) => [each.name, ...[each.sent, each.dropped, each.held].map(count)]);
  const counted = Object.entries(counters).filter(([, value]) => value);
  const facts = counted.map(([name, value]) => fact(name.replaceAll("_", " "), count(value), TROUBLE.test(name) ? "bad" : ""));
  const reports = table(["Output", "Sent", "Left out", "Held"], 1, rows);
  fillPanel("outputs", "counters not listed are zero", reports, element("dl", "counters", ...facts));
}

export function showHealth(status) {
  remember(status);
  const silent = status.uptime_s - heardAt;
  if (!status.counters.samples_in) showState("No samples have arrived", "bad");
  // A front end that cuts its own pulses sends nothing between them.
  else if (silent >= SILENT_S) showState(`No samples for at least ${duration(silent)}`, status.counters.pulses_in ? "" : "bad");
  else showState("Receiving", status.warnings.length ? "unknown" : "known");
  document.title = `${status.sensor} – edgeosr`;
  setText("sensor", status.sensor);
  setText("running", `reading ${status.input} with ${status.bundle} on ${status.backend}`);
  fill(document.getElementById("warnings"), status.warnings.map((each) => element("li", "", `Warning: ${each}.`)));
  showFigures(status);
  showOutputs(status);
}
