// Figures and names as text. Nothing on this page is ever parsed as markup.

const PREFIXES = [[1e9, "G"], [1e6, "M"], [1e3, "k"], [1, ""], [1e-3, "m"], [1e-6, "µ"], [1e-9, "n"]];

export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

export const note = (text) => element("p", "note", text);
export const count = (value) => Math.round(value).toLocaleString("en-GB");
export const fixed = (value, places, unit = "") => (value == null ? "–" : `${value.toFixed(places)}${unit}`);
export const percent = (share) => `${Number((100 * share).toPrecision(3))}%`;
export const megahertz = (hertz) => fixed(hertz / 1e6, 3);
export const span = (pair, write) => [...new Set(pair.map(write))].join(" to ");

export function scaled(value, unit, digits = 3) {
  if (value == null) return "–";
  const rounded = Number(value.toPrecision(digits));
  const [size, prefix] = PREFIXES.find(([size]) => Math.abs(rounded) >= size) ?? [1, ""];
  return `${Number((rounded / size).toPrecision(digits))} ${prefix}${unit}`;
}

// The date is left out if it is today's.
export function moment(time, places = 0) {
  if (!time) return "–";
  const clock = time.slice(11, places ? 20 + places : 19);
  return new Date().toISOString().startsWith(time.slice(0, 10)) ? clock : `${time.slice(0, 10)} ${clock}`;
}

export function duration(seconds) {
  const [size, unit] = [[86400, "days"], [3600, "hours"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.floor(seconds / size)} ${unit}`;
}

// The first `wordy` columns are words, and the rest are figures.
export function table(headers, wordy, rows) {
  const cell = (tag) => (value, column) => {
    const made = element(tag, column < wordy ? "words" : "", value);
    if (column < wordy) made.title = made.textContent;
    return made;
  };
  const line = (tag, values) => element("tr", "", ...values.map(cell(tag)));
  const body = element("tbody", "", ...rows.map((values) => line("td", values)));
  return element("table", "", element("thead", "", line("th", headers)), body);
}

export const fact = (name, value, className = "") =>
  element("div", "", element("dt", "", name), element("dd", className, value));

// Only what differs is touched, so that a reader's selection and scrolling survive.
export function fill(parent, children) {
  children.forEach((wanted, place) => {
    const old = parent.childNodes[place];
    if (!old) parent.append(wanted);
    else if (wanted.tagName !== "CANVAS" && old.cloneNode().isEqualNode(wanted.cloneNode())) fill(old, [...wanted.childNodes]);
    else old.replaceWith(wanted);
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

export const setText = (id, text) => fill(document.getElementById(id), [new Text(text)]);

export function fillPanel(id, remark, ...children) {
  fill(document.querySelector(`#${id} h2 .note`), [new Text(remark)]);
  fill(document.querySelector(`#${id} .body`), children);
}
