// What has been heard, and how it is judged.

import { bytesOf, painted } from "./palette.js";
import { count, element, fillPanel, fixed, megahertz, moment, note, percent, scaled, span, table } from "./text.js";

const seconds = (value) => scaled(value, "s");

function verdict({ label, nearest, reason }) {
  if (label !== null) return element("span", "known", label);
  const why = reason ? { rejected: "as taught", frequency: "out of band", width: "wrong width" }[reason] : `near ${nearest}`;
  return element("span", "unknown", "unknown ", element("span", "note", why));
}

const MEASURES = ["MHz", "Bandwidth", "Width", "SNR, dB"];
const measures = (each) => [megahertz(each.frequency_hz), scaled(each.bandwidth_hz, "Hz"), seconds(each.width_s), fixed(each.snr_db, 1)];

export function showEmitters(emitters, total) {
  const rows = emitters.map((each) => [
    `${each.id} ${each.name ?? ""}`,
    verdict(each),
    ...measures(each),
    element("span", "", scaled(each.interval_s, "s", 5), element("span", "note", ` ${each.pattern}`)),
    count(each.count),
    moment(each.time),
  ]);
  const headers = ["Emitter", "Verdict", ...MEASURES, "Interval", "Pulses", "Last heard"];
  const remark = total > emitters.length ? `the latest ${emitters.length} of ${count(total)}` : "";
  fillPanel("emitters", remark, rows.length ? table(headers, 2, rows) : note("No train of pulses has been heard yet."));
}

export function showPulses(pulses) {
  const rows = pulses.map((each) => [moment(each.time, 6), verdict(each), ...measures(each), fixed(each.p_value, 4)]);
  fillPanel("pulses", "", rows.length ? table(["Time", "Verdict", ...MEASURES, "p-value"], 2, rows) : note("None yet."));
}

export function showThresholds(thresholds, rules, classes) {
  const rows = classes.map((each) => [
    element("span", "", each.label, element("span", "note", each.source === "bundle" ? "" : ` ${each.source}`)),
    percent(each.asked),
    element("span", each.supported > each.asked ? "unknown" : "", percent(each.supported)),
    ...each.counts.map(count),
  ]);
  const parts = [table(["Class", "Asked", "Supported", "Known", "Unknown nearby"], 1, rows)];
  if (rules.length) parts.unshift(element("ul", "", ...rules.map((each) => element("li", "", `Rule ${each}`))));
  if (thresholds.change) parts.unshift(note(`${moment(thresholds.time)}, ${thresholds.origin}: ${thresholds.change}`));
  fillPanel("thresholds", `version ${thresholds.version} · false rejection ${percent(thresholds.false_reject)}`, ...parts);
}

function card([group, picture]) {
  const canvas = painted(bytesOf(picture.shades), picture.columns);
  canvas.setAttribute("role", "img");
  canvas.setAttribute("aria-label", `Spectrogram of a typical pulse of group g${group.id}`);
  const axes = element("figcaption", "note", `↔ ${seconds(picture.duration_s)}  ↕ ${scaled(picture.span_hz, "Hz")}`);
  const facts = [
    element("h3", "unknown", `g${group.id} ${group.label ?? ""}`),
    element("p", "", `${count(group.heard)} heard, ${count(group.kept)} kept`),
    element("p", "", `${span(group.frequency_hz, megahertz)} MHz`),
    element("p", "", span(group.width_s, seconds)),
    note(`near ${group.nearest}`),
    note(`last heard ${moment(group.last_seen)}`),
  ];
  return element("article", "group", element("figure", "", canvas, axes), element("div", "", ...facts));
}

export function showGroups({ total, groups, note: reason }) {
  const remark = total > groups.length ? `the ${groups.length} most heard of ${total}` : "";
  fillPanel("groups", remark, ...(groups.length ? groups.map(card) : [note(`${reason ?? "None yet"}.`)]));
}
