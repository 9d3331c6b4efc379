// Where accesses were served from, and the spread of latencies at each level.

/** @import {Level, Sum, View} from "./data.js" */
/** @import {Row} from "./sums.js" */
import { h, note, section } from "./dom.js";
import { count, counted, percent, share } from "./number.js";
import { FACETS, select, total } from "./sums.js";

/** @type {Level} */
const OTHER_LEVELS = { name: "Other levels", op: "", zone: "unknown", p50: null, p99: null };

/** @param {View} view */
export function levels({ report, choice }) {
  if (report.levels.length === 0) return null;
  const { rows, whole, caveat } = select(report.sums.levels, choice);
  const served = rows.map((row) => ({
    ...row,
    ...(report.levels[row.details[0]] ?? OTHER_LEVELS),
  }));
  served.sort(
    (a, b) => Number(a.op !== "load") - Number(b.op !== "load") || a.details[0] - b.details[0],
  );
  const loads = served.filter(({ op }) => op === "load");

  const latencies = select(report.sums.latencies, choice);
  const scale = latencyScale(select(report.sums.latencies, {}).rows, report.stepsPerDoubling);
  // Percentiles do not add up, so there are only those of the whole recording.
  const hasPercentiles = scale && FACETS.every((facet) => choice[facet] === undefined);
  const numbers = ["share", "samples", ...(hasPercentiles ? ["p50", "p99"] : [])];
  const titles = h(
    "tr",
    {},
    h("th", {}, "served by"),
    numbers.map((title) => h(`th.number.${title}`, {}, title)),
    scale && h("th.spread", { "aria-label": "latency in cycles" }, latencyAxis(scale)),
  );
  const body = served.map((level) => {
    const cycles = [level.p50, level.p99].map((it) => (it === null ? "-" : count(it)));
    const cells = [share(level, whole), count(level.samples), ...cycles];
    const steps = latencies.rows.filter(({ details }) => details[0] === level.details[0]);
    return h(
      `tr.${level.zone}`,
      {},
      h("td", {}, h("i.swatch"), level.name, h("span.note", {}, ` ${level.op}`)),
      numbers.map((title, index) => h(`td.number.${title}`, {}, cells[index])),
      scale && h("td.spread", {}, histogram(steps, scale)),
    );
  });
  return section(
    "levels",
    "Where loads were served from",
    note(caveat),
    loads.length > 0 && strip("Loads", loads, "samples"),
    scale && total(loads).amount > 0 && strip("Their latency", loads, "amount"),
    h(".scroll", {}, h("table", {}, h("thead", {}, titles), h("tbody", {}, body))),
    scale && note("Latencies are in cycles. Each level's histogram has a height of its own."),
    scale &&
      latencies.caveat !== caveat &&
      note(`Histograms: ${latencies.caveat ?? "These are filtered in full."}`),
  );
}

/**
 * @param {string} title
 * @param {(Level & Sum)[]} loads
 * @param {keyof Sum} size
 */
function strip(title, loads, size) {
  const whole = total(loads)[size];
  const parts = loads.map((level) => {
    const label = `${level.name} ${percent(level[size], whole)}`;
    const part = level[size] / whole;
    return h(`.${level.zone}`, { "--part": part, title: label }, h("span", {}, label));
  });
  return h(".strip", {}, h("span.note", {}, title), h(".parts", {}, parts));
}

/** @typedef {{first: number, steps: number, perDoubling: number}} LatencyScale */

/**
 * Whole doublings around every latency in the recording, so that choices can be compared.
 * @param {Row[]} rows
 * @param {number} perDoubling
 * @returns {LatencyScale | null}
 */
function latencyScale(rows, perDoubling) {
  if (rows.length === 0) return null;
  const doublings = rows.map(({ details }) => Math.floor(details[1] / perDoubling));
  const first = Math.min(...doublings) * perDoubling;
  return { first, steps: (Math.max(...doublings) + 1) * perDoubling - first, perDoubling };
}

/** @param {LatencyScale} scale */
function latencyAxis({ first, steps, perDoubling }) {
  const ticks = [];
  const stride = perDoubling * Math.ceil(steps / perDoubling / 6);
  for (let step = 0; step < steps; step += stride) {
    ticks.push(h("span", { "--at": step / steps }, count(2 ** ((first + step) / perDoubling))));
  }
  return h(".ticks", {}, ticks);
}

/**
 * @param {Row[]} rows
 * @param {LatencyScale} scale
 */
function histogram(rows, { first, steps, perDoubling }) {
  if (rows.length === 0) return h("span.note", {}, "not measured");
  const tallest = Math.max(...rows.map(({ samples }) => samples));
  const bars = rows.map(({ details: [, step], samples }) => {
    const [low, next] = [step, step + 1].map((edge) => Math.ceil(2 ** (edge / perDoubling)));
    const title = `${count(low)} to ${count(next - 1)} cycles: ${counted(samples, "sample")}`;
    return h("i", { "--column": step - first + 1, "--part": samples / tallest, title });
  });
  return h(".histogram", { "--columns": steps }, bars);
}
