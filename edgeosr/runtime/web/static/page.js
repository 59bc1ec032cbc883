// Asking the daemon. Each request waits for the one before, so a slow or hidden page asks for less.

import { showHealth, showState } from "./health.js";
import { showEmitters, showGroups, showPulses, showThresholds } from "./panels.js";
import { moment } from "./text.js";
import { newestRow, showWaterfall } from "./waterfall.js";

const PATIENCE_MS = 4000, RETRY_MS = 2000;
const banner = document.getElementById("lost");
let answeredAt = null;

function showOverview(overview) {
  answeredAt = new Date().toISOString();
  banner.hidden = true;
  document.body.classList.remove("stale");
  showHealth(overview.status);
  showEmitters(overview.emitters, overview.emitters_total);
  showThresholds(overview.thresholds, overview.rules, overview.classes);
  showPulses(overview.pulses);
}

function showLost() {
  const since = answeredAt ? ` What is shown is from ${moment(answeredAt)} UTC.` : "";
  Object.assign(banner, { hidden: false, textContent: `The daemon is not answering.${since} This page keeps trying.` });
  document.body.classList.add("stale");
  document.title = "Not answering – edgeosr";
  showState("Not answering", "bad");
}

// Null if no good answer comes in time.
const ask = (path) =>
  fetch(path, { signal: AbortSignal.timeout(PATIENCE_MS) })
    .then((response) => (response.ok ? response.json() : null))
    .catch(() => null);

async function follow(path, everyMs, show, fail = () => {}) {
  const began = performance.now();
  let waitMs = everyMs;
  try {
    if (document.hidden) return;
    const answer = await ask(path());
    if (answer) return show(answer);
    waitMs = Math.max(everyMs, RETRY_MS);
    fail();
  } finally {
    setTimeout(follow, began + waitMs - performance.now(), path, everyMs, show, fail);
  }
}

follow(() => "overview.json", 1000, showOverview, showLost);
follow(() => `waterfall.json?after=${newestRow()}`, 333, showWaterfall);
follow(() => "groups.json", 4000, showGroups);
