// The waterfall's rows and their marks. Each is drawn once and then scrolled, to spare the machine that shows them.

import { colour, painted } from "./palette.js";

export const COLUMNS = 256;
const DIAMOND = [[1, 0], [0, 1], [-1, 0], [0, -1]];
const sheet = document.createElement("canvas");
const pen = sheet.getContext("2d");
let drawn = {};

export const frequencyAt = (share, view) => view.low + share * (view.high - view.low);

// In dBFS, or -Infinity where nothing was received.
export function level(row, hertz) {
  const bin = ({ low_hz, high_hz, levels }) => levels[Math.round(((hertz - low_hz) / (high_hz - low_hz)) * levels.length)];
  return Math.max(...row.spectra.map((each) => -(bin(each) ?? Infinity)));
}

// For each column, from 0 at the view's floor to 1 at its top.
export const heights = (row, view) =>
  Array.from({ length: COLUMNS }, (_, column) => {
    const height = (level(row, frequencyAt(column / COLUMNS, view)) - view.floor) / (view.top - view.floor);
    return Math.min(Math.max(height, 0), 1);
  });

// Rarer marks are smaller and lie on top, so that neither hides the other.
function drawMarks(marks, view, down) {
  for (const { frequency_hz, label, count } of marks) {
    const across = (sheet.width * (frequency_hz - view.low)) / (view.high - view.low);
    const size = devicePixelRatio * (0.55 + (0.45 * count) / marks[0].count);
    pen.beginPath();
    if (label !== null) pen.arc(across, down, 2.5 * size, 0, 2 * Math.PI);
    else for (const [right, below] of DIAMOND) pen.lineTo(across + 3.4 * size * right, down + 3.4 * size * below);
    pen.closePath();
    Object.assign(pen, { strokeStyle: "#060a16", lineWidth: 1.5 * devicePixelRatio }).stroke();
    Object.assign(pen, { fillStyle: colour(label === null ? "unknown" : "known") }).fill();
  }
}

// A canvas of the last `shown` seconds, with the present at the top.
export function scrolled(rows, view, now, shown, width, height) {
  const size = { width: Math.round(width * devicePixelRatio), height: Math.round(height * devicePixelRatio) };
  const key = JSON.stringify([view, size]), line = (time) => Math.round((time * size.height) / shown);
  const y = (time) => line(now) - line(time);
  let fresh = rows;
  if (key === drawn.key && now >= drawn.now) {
    Object.assign(pen, { globalCompositeOperation: "copy" }).drawImage(sheet, 0, y(drawn.now));
    // The last row that was drawn is drawn again, since the top edge cut its marks.
    fresh = rows.filter((row) => row.to_s >= drawn.to_s);
  } else Object.assign(sheet, size);
  drawn = { key, now, to_s: rows.at(-1)?.to_s ?? 0 };
  Object.assign(pen, { globalCompositeOperation: "source-over", imageSmoothingEnabled: false });
  for (const row of fresh.filter((each) => each.spectra.length)) {
    const strip = painted(heights(row, view).map((each) => Math.round(255 * each)), COLUMNS);
    pen.drawImage(strip, -size.width / COLUMNS / 2, y(row.to_s), size.width, y(row.from_s) - y(row.to_s));
  }
  for (const row of fresh) drawMarks(row.marks, view, y((row.from_s + row.to_s) / 2));
  return sheet;
}
