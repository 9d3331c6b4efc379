// The page of `linesight report`. The choice lives in the address, so Back and links keep it.

/** @import {Choice, Report, View} from "./data.js" */
import { contended } from "./contended.js";
import { embedded, h, note, onClick, redraw, section } from "./dom.js";
import { finding } from "./finding.js";
import { flame } from "./flame.js";
import { heading, masthead, warnings } from "./frame.js";
import { levels } from "./levels.js";
import { choiceBar, list } from "./lists.js";
import { closeUp } from "./object.js";
import { source } from "./source.js";
import { FACETS } from "./sums.js";
import { times } from "./times.js";

/** @type {Report} */
const report = embedded();
const filtered = h(".stack");

function addressedChoice() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  /** @type {Choice} */
  const choice = {};
  for (const facet of FACETS) {
    const position = Number.parseInt(parameters.get(facet) ?? "", 10);
    if (report.entries[facet][position]) choice[facet] = position;
  }
  return choice;
}

/** @param {Choice} choice */
function choose(choice) {
  const chosen = FACETS.filter((facet) => choice[facet] !== undefined);
  // An empty fragment would scroll to the top.
  location.hash = chosen.map((facet) => `${facet}=${choice[facet]}`).join("&") || "all";
  draw();
}

let drawnFor = "";

function draw() {
  /** @type {View} */
  const view = { report, choice: addressedChoice(), choose };
  const state = JSON.stringify(view.choice);
  if (state === drawnFor || report.entries.object.length === 0) return;
  drawnFor = state;
  const lists = FACETS.map((facet) => list(view, facet));
  const views = [levels, times, closeUp, contended, source, flame].map((part) => part(view));
  redraw(filtered, [choiceBar(view), h(".thirds", {}, lists), ...views]);
}

function findings() {
  const drawn = report.findings.map((found, index) => {
    const buttons = found.objects.map((name) => {
      const object = report.entries.object.findIndex((entry) => entry.name === name);
      const show = () => {
        choose({ object });
        const target = document.getElementById("object");
        target?.scrollIntoView();
        target?.querySelector("h2")?.focus({ preventScroll: true });
      };
      return object >= 0 && onClick(h("button.plain", {}, `Look inside ${name}`), show);
    });
    return finding(found, index === 0, h(".actions", {}, buttons));
  });
  return section("findings", "Findings", drawn, report.verdict && h("p", {}, report.verdict));
}

document.title = `${report.heading.subject} · linesight`;
document.body.append(
  h(
    "main.stack",
    {},
    masthead("report"),
    heading(report.heading, "h1"),
    warnings(report.warnings),
    findings(),
    filtered,
    h("footer", {}, note(report.legend)),
  ),
);
draw();
addEventListener("hashchange", draw);
addEventListener("keydown", ({ key }) => {
  if (key === "Escape" && drawnFor !== "{}") choose({});
});
