// Power as colour. It has no green or orange, which are for verdicts.

const STOPS = [[6, 10, 22], [18, 36, 88], [40, 78, 170], [104, 140, 235], [190, 205, 255], [255, 255, 255]];

const COLOURS = Array.from({ length: 256 }, (_, shade) => {
  const place = (shade / 256) * (STOPS.length - 1);
  const [from, to] = STOPS.slice(Math.floor(place));
  return [...from.map((value, channel) => value + (to[channel] - value) * (place % 1)), 255];
});

const style = getComputedStyle(document.documentElement);
export const colour = (name) => style.getPropertyValue(`--${name}`);

export const bytesOf = (base64) => Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));

// A canvas of shades from 0 to 255, with that many in each row.
export function painted(shades, width) {
  const image = new ImageData(width, shades.length / width);
  shades.forEach((shade, place) => image.data.set(COLOURS[shade], 4 * place));
  const canvas = Object.assign(document.createElement("canvas"), { width, height: image.height });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}
