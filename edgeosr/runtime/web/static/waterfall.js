// The newest spectrum, and below it the rows of the last few seconds with their verdicts.

import { bytesOf, colour } from "./palette.js";
import { COLUMNS, frequencyAt, heights, level, scrolled } from "./rows.js";
import { fixed, scaled, setText } from "./text.js";

const RECENT_S = 2, LEAST_RANGE_DB = 25, NAMED_ROWS = 12;
const LEFT = 40, TRACE = 104, BOTTOM = 22, LANE = 14, LANES = 2;
const canvas = document.querySelector("#waterfall canvas");
const pen = canvas.getContext("2d");

let rows = [], now = 0, shown = 1, view = null, pointer = null;

export const newestRow = () => rows.at(-1)?.to_s ?? 0;

export function showWaterfall(answer) {
  // A clock that goes back is that of a machine that has started again.
  if (answer.now_s < now) rows = [];
  [now, shown] = [answer.now_s, answer.shown_s];
  for (const spectrum of answer.rows.flatMap((row) => row.spectra)) spectrum.levels = bytesOf(spectrum.levels);
  rows = [...rows, ...answer.rows].filter((row) => row.to_s > now - shown);
  view = fittingView() ?? view;
  draw();
}

// The band that was last tuned to, and the powers in it. Those move only when they are well off, so colours hold still.
function fittingView() {
  const last = rows.findLast((row) => row.spectra.length);
  if (!last) return null;
  const spectra = rows.filter((row) => row.to_s > last.to_s - RECENT_S).flatMap((row) => row.spectra);
  const levels = new Uint8Array(spectra.flatMap((each) => [...each.levels])).sort();
  const steady = (wanted, old) => (Math.abs(wanted - old) <= 5 ? old : 5 * Math.round(wanted / 5));
  const floor = steady(-levels[Math.floor(0.85 * levels.length)] - 3, view?.floor);
  return {
    low: Math.min(...spectra.map((each) => each.low_hz)),
    high: Math.max(...spectra.map((each) => each.high_hz)),
    bin: (spectra.at(-1).high_hz - spectra.at(-1).low_hz) / spectra.at(-1).levels.length,
    floor,
    top: Math.max(steady(5 - levels[0], view?.top), floor + LEAST_RANGE_DB),
  };
}

function write(text, x, y, align, name = "faint") {
  Object.assign(pen, { textAlign: align, fillStyle: colour(name) });
  pen.fillText(text, x, y);
}

function drawAxes(x, width, bottom) {
  const rough = ((view.high - view.low) * 70) / width, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((each) => each * power >= rough);
  const places = Math.max(0, Math.ceil(-Math.log10(step / 1e6) - 1e-9));
  for (let index = Math.ceil(view.low / step); index * step <= view.high; index++) {
    const at = x(index * step);
    pen.fillStyle = colour("line");
    pen.fillRect(at, LANES * LANE, 1, bottom + 4 - LANES * LANE);
    if (at > LEFT + 20 && at < LEFT + width - 20) write(fixed((index * step) / 1e6, places), at, bottom + 14, "center");
  }
  write("MHz", LEFT - 6, bottom + 14, "right");
  for (let age = 5; age < shown; age += 5) write(`${age} s`, LEFT - 6, TRACE + ((bottom - TRACE) * age) / shown, "right");
  write("dBFS", LEFT - 6, LANE, "right");
  write(view.top, LEFT - 6, LANES * LANE + 4, "right");
  write(view.floor, LEFT - 6, TRACE - 8, "right");
}

function drawTrace(width) {
  const last = rows.findLast((row) => row.spectra.length && row.to_s > now - RECENT_S);
  if (!last) return;
  pen.beginPath();
  heights(last, view).forEach((height, column) => {
    pen.lineTo(LEFT + (width * column) / COLUMNS, TRACE - 4 - height * (TRACE - 4 - LANES * LANE));
  });
  Object.assign(pen, { strokeStyle: "#9db8ff", lineWidth: 1.25 }).stroke();
}

// The verdicts most often given, above their carriers, as far as there is room.
function drawNames(x, width) {
  const clusters = [], lanes = Array.from({ length: LANES }, () => []);
  for (const { frequency_hz, label, count } of rows.filter((row) => row.marks.length).slice(-NAMED_ROWS).flatMap((row) => row.marks)) {
    const at = x(frequency_hz), near = clusters.find((each) => each.label === label && Math.abs(each.at - at) < 24);
    if (near) near.at += ((at - near.at) * count) / (near.count += count);
    else if (at >= LEFT && at <= LEFT + width && clusters.length < 200) clusters.push({ at, label, count });
  }
  clusters.sort((one, other) => other.count - one.count);
  for (const { at, label } of clusters.filter((each) => each.count >= clusters[0].count / 10)) {
    const text = label === null ? "unknown" : label.slice(0, 20), half = pen.measureText(text).width / 2 + 3;
    const middle = Math.min(Math.max(at, LEFT + half), LEFT + width - half);
    const lane = lanes.findIndex((taken) => taken.every(([from, to]) => middle + half < from || middle - half > to));
    if (lane < 0) continue;
    lanes[lane].push([middle - half, middle + half]);
    write(text, middle, (LANES - lane - 0.5) * LANE, "center", label === null ? "unknown" : "known");
  }
}

function describePointer(width, bottom) {
  const [across, down] = pointer ? [(pointer.offsetX - LEFT) / width, (pointer.offsetY - TRACE) / (bottom - TRACE)] : [-1, 0];
  if (across < 0 || down > 1) return "";
  const row = down < 0 ? rows.at(-1) : rows.find((each) => each.to_s >= now - down * shown);
  const power = row ? level(row, frequencyAt(across, view)) : -Infinity;
  return `${fixed(frequencyAt(across, view) / 1e6, 4)} MHz${Number.isFinite(power) ? `, ${power} dBFS` : ""}`;
}

function draw() {
  const [width, bottom] = [canvas.clientWidth - LEFT, canvas.clientHeight - BOTTOM];
  if (width < 1) return;
  const [across, down] = [canvas.clientWidth, canvas.clientHeight].map((each) => Math.round(each * devicePixelRatio));
  if (across !== canvas.width || down !== canvas.height) Object.assign(canvas, { width: across, height: down });
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, canvas.clientWidth, canvas.clientHeight);
  Object.assign(pen, { font: "12px system-ui, sans-serif", textBaseline: "middle", imageSmoothingEnabled: false });
  if (!view) return write("Waiting for samples", LEFT + width / 2, bottom / 2, "center");
  const x = (hertz) => LEFT + (width * (hertz - view.low)) / (view.high - view.low);
  drawAxes(x, width, bottom);
  drawNames(x, width);
  drawTrace(width);
  pen.drawImage(scrolled(rows, view, now, shown, width, bottom - TRACE), LEFT, TRACE, width, bottom - TRACE);
  setText("scale", `Peak power in ${scaled(view.bin, "Hz")} bins, from ${view.floor} dBFS (dark) to ${view.top} (white).`);
  setText("pointer", describePointer(width, bottom));
}

addEventListener("resize", draw);
canvas.addEventListener("pointermove", (event) => (pointer = { offsetX: event.offsetX, offsetY: event.offsetY }));
canvas.addEventListener("pointerleave", () => (pointer = null));
