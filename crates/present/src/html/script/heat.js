// An object's heat map: offset against time.

/** @import {Heat, Timescale} from "./data.js" */
/** @import {Row} from "./sums.js" */
import { h, shade } from "./dom.js";
import { bytes, counted, duration, share } from "./number.js";
import { largestAmount, total } from "./sums.js";
import { timeAxis } from "./times.js";

/** The hottest shade takes at least this many average samples, so that noise looks mild. */
const HOTTEST = 16;

/** @type {Record<string, [number, number] | undefined>} */
const MOVES = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/**
 * @param {Heat} map
 * @param {Timescale} timescale
 * @param {Row[]} rows Of this object, costliest first.
 */
export function heatMap(map, timescale, rows) {
  const whole = total(rows);
  const largest = Math.max(largestAmount(rows), (HOTTEST * whole.amount) / (whole.samples || 1));
  /** @type {(column: number, row: number) => Record<string, number>} */
  const place = (column, row) => ({ "--column": column + 1, "--row": row + 1 });
  const cells = rows.map(({ details: [, column, row], amount }) =>
    h(`i.${shade(amount, largest)}`, place(column, row)),
  );
  const cursor = h("i.cursor");
  const size = { "--columns": timescale.columns, "--rows": map.rows };
  const label = "Heat map of offset against time. Arrow keys read its cells.";
  const role = { tabindex: 0, role: "application", "aria-label": label, "data-key": "heat" };
  const grid = h(".cells", { ...size, ...role }, cells, cursor);
  const reading = h("p.note.reading", { role: "status" });

  let [, column, row] = rows[0]?.details ?? [0, 0, 0];
  /** @type {(toColumn: number, toRow: number) => void} */
  const point = (toColumn, toRow) => {
    column = Math.max(0, Math.min(timescale.columns - 1, Math.floor(toColumn)));
    row = Math.max(0, Math.min(map.rows - 1, Math.floor(toRow)));
    cursor.style.gridArea = `${row + 1} / ${column + 1}`;
    const cell = rows.find(({ details }) => details[1] === column && details[2] === row);
    const cost = cell ? `${counted(cell.samples, "sample")}, ${share(cell, whole)}` : "no samples";
    const from = `${bytes(map.step)} from ${offsetOf(map, row)}`;
    reading.textContent = `${from}, at ${duration(column * timescale.step)}: ${cost}`;
  };
  point(column, row);
  grid.addEventListener("pointermove", ({ clientX, clientY }) => {
    const { x, y, width, height } = grid.getBoundingClientRect();
    point(((clientX - x) / width) * timescale.columns, ((clientY - y) / height) * map.rows);
  });
  grid.addEventListener("keydown", (event) => {
    const move = MOVES[event.key];
    if (!move || event.altKey) return;
    event.preventDefault();
    point(column + move[0], row + move[1]);
  });

  const ticks = [];
  for (let tick = 0; tick < map.rows; tick += Math.ceil(map.rows / 8)) {
    ticks.push(h("span", { "--at": tick / map.rows }, offsetOf(map, tick)));
  }
  const plot = h(".heat-map", {}, h(".offsets", {}, ticks), grid, timeAxis(timescale));
  return h(
    "div",
    {},
    h("h3", {}, "Offset in each block, against time"),
    plot,
    h(".caption", {}, reading, ramp()),
  );
}

/**
 * @param {Heat} map
 * @param {number} row
 */
function offsetOf({ start, step }, row) {
  const offset = start + row * step;
  // Rounded sizes would all read the same in a narrow band far into a block.
  return offset < step * 128 ? `+${bytes(offset)}` : `+0x${offset.toString(16)}`;
}

function ramp() {
  const shades = Array.from({ length: 8 }, (_, index) => h(`i.heat-${index}`));
  return h("p.note.ramp", {}, "least", h("span", {}, shades), "most costly");
}
