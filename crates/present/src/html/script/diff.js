// The page of `linesight diff`: before on the left, after on the right.

/** @import {Diff} from "./data.js" */
import { embedded, h, note, section } from "./dom.js";
import { finding } from "./finding.js";
import { heading, masthead, warnings } from "./frame.js";
import { counted } from "./number.js";

/** @type {Diff} */
const diff = embedded();
const SIDES = ["Before", "After"];

function findingPairs() {
  const pairs = diff.findings.map(({ status, sides }) => {
    const halves = sides.map((found, side) =>
      found ? finding(found, true) : h("p.absent", {}, `Not found ${SIDES[side].toLowerCase()}`),
    );
    return h(`.${status}`, {}, h("h3.status", {}, status), h(".halves", {}, halves));
  });
  return section("findings", "Findings", pairs, pairs.length === 0 && note("Neither has any."));
}

function costs() {
  const largest = Math.max(1, ...diff.changes[0].amounts);
  const titles = ["name.data", "number.before", "name.after", "number.change", "name."].map((it) =>
    h(`th.${it}`, {}, it.split(".")[1]),
  );
  const rows = diff.grid.rows.map(([before, after, ratio, trendWords, name], index) => {
    const { amounts, trend, isField } = diff.changes[index];
    const bars = [before, after].map((text, side) => {
      const bar = h(".bar", { "--part": amounts[side] / largest }, text);
      return h(`td.${SIDES[side].toLowerCase()}`, {}, bar);
    });
    return h(
      `tr.${trend}.${isField ? "field" : ""}`,
      {},
      h("td.name", { title: name }, name),
      bars,
      h("td.number.trend", {}, ratio),
      h("td.trend", {}, trendWords),
    );
  });
  const grid = h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, rows));
  const omitted = `${counted(diff.omitted, "smaller row")} left out; diff --top 0 prints all.`;
  return section(
    "costs",
    "Cost by object and field",
    h(".scroll", {}, grid),
    diff.omitted > 0 && note(omitted),
  );
}

const recordings = diff.headings.map((recording, side) =>
  section(SIDES[side].toLowerCase(), SIDES[side], heading(recording, "h3")),
);
document.title = `${diff.headings[1].subject} · linesight diff`;
document.body.append(
  h(
    "main.stack",
    {},
    masthead("diff"),
    h(`h1.outcome.${diff.verdict.name}`, {}, diff.verdict.text),
    h(".halves", {}, recordings),
    warnings(diff.warnings),
    findingPairs(),
    costs(),
    h("footer", {}, note(diff.legend)),
  ),
);
