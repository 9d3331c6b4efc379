// The lists of objects, functions and threads, and the bar that shows what is chosen in them.

/** @import {Facet, View} from "./data.js" */
import { h, note, onClick, roving, section } from "./dom.js";
import { count, counted, duration, percent, share, WHOLE } from "./number.js";
import { FACETS, select } from "./sums.js";

const TITLES = { object: "Data", function: "Code", thread: "Threads" };

/**
 * A list is filtered by the other two, so that it still offers its other entries.
 * @param {View} view
 * @param {Facet} facet
 */
function listed({ report, choice }, facet) {
  return select(report.sums[`${facet}s`], { ...choice, [facet]: undefined });
}

/**
 * @param {View} view
 * @param {Facet} facet
 */
export function list(view, facet) {
  const { report, choice, choose } = view;
  const { rows, whole, caveat } = listed(view, facet);
  const entries = report.entries[facet];
  rows.sort((a, b) => Number(!entries[a.details[0]]) - Number(!entries[b.details[0]]));
  const drawn = rows.map((row) => {
    const [position] = row.details;
    const entry = entries[position];
    const size = report.measure === "time" ? duration(row.amount) : null;
    const facts = [size, counted(row.samples, "sample"), entry?.note].filter(Boolean).join(" · ");
    const cells = [
      h("span.share", {}, share(row, whole)),
      h("span.name", {}, entry?.name ?? `Other ${facet}s`),
      h("span.note", {}, facts),
    ];
    const bar = { "--part": row.amount / (whole.amount || 1) };
    if (!entry) return h(".entry.other", bar, cells);
    const pressed = choice[facet] === position;
    const state = { "aria-pressed": String(pressed), "data-key": `${facet}-${position}` };
    const button = h("button.entry", { ...bar, ...state, title: entry.name }, cells);
    return onClick(button, () => choose({ ...choice, [facet]: pressed ? undefined : position }));
  });
  const group = roving(h(".entries", { "data-key": facet }, drawn));
  return section(`${facet}s`, TITLES[facet], note(caveat), group);
}

/** @param {View} view */
export function choiceBar(view) {
  const { report, choice, choose } = view;
  const all = select(report.sums.objects, {}).whole;
  const chosen = FACETS.filter((facet) => choice[facet] !== undefined);
  const chips = chosen.map((facet) => {
    const { name } = report.entries[facet][choice[facet] ?? 0];
    const label = { "aria-label": `Stop filtering by ${facet} ${name}`, title: name };
    const chip = h("button.chip", label, h("span.name", {}, `${facet} `, h("b", {}, name)), "×");
    return onClick(chip, () => {
      choose({ ...choice, [facet]: undefined });
      const entry = document.querySelector(`[data-key="${facet}-${choice[facet]}"]`);
      if (entry instanceof HTMLElement) entry.focus({ preventScroll: true });
    });
  });
  let status = "Choose an object, function or thread to filter everything below.";
  if (chosen.length > 0) {
    const exact = chosen.find((facet) => !listed(view, facet).caveat);
    const rows = exact ? listed(view, exact).rows : [];
    const row = exact && rows.find(({ details }) => details[0] === choice[exact]);
    const { samples, amount } = row ?? { samples: 0, amount: 0 };
    const size =
      `${count(samples)} of ${counted(all.samples, "sample")}, ` +
      `${percent(amount, all.amount)} of ${WHOLE[report.measure]}.`;
    status = `${exact ? size : ""} Esc clears.`;
  }
  return h(".choice", {}, chips, h("span.note", { role: "status" }, status));
}
