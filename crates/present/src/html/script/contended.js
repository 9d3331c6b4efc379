// Contended cache lines: each one's bytes against threads, with reads and writes apart.

/** @import {Access, ContendedLine, View} from "./data.js" */
import { h, note, section } from "./dom.js";
import { disclosure } from "./finding.js";
import { count, counted } from "./number.js";
import { byteAxis } from "./struct.js";
import { FACETS } from "./sums.js";

/** @param {View} view */
export function contended({ report, choice }) {
  /** @param {Access} access */
  const isChosen = ({ facets }) =>
    FACETS.every((facet) => choice[facet] === undefined || choice[facet] === facets[facet]);
  const lines = report.contended.filter(({ accesses }) => accesses.some(isChosen));
  if (lines.length === 0) return null;
  const drawn = lines.map((line, index) => {
    const state = { open: index === 0, "data-key": `line-${report.contended.indexOf(line)}` };
    const omitted = `Accesses with fewer samples that are left out: ${count(line.omitted)}.`;
    return disclosure(line, state, [byteMap(line, isChosen), line.omitted > 0 && note(omitted)]);
  });
  const more = `${counted(report.omittedContended, "cheaper line")} left out; see linesight sharing.`;
  return section(
    "contended",
    "Contended cache lines",
    drawn,
    report.omittedContended > 0 && note(more),
  );
}

/**
 * The other side of a conflict is the point of the picture, so a choice only fades it.
 * @param {ContendedLine} line
 * @param {(access: Access) => boolean} isChosen
 */
function byteMap({ size, accesses }, isChosen) {
  const lanes = [...new Set(accesses.map(({ thread }) => thread))].flatMap((thread) => {
    const own = accesses.filter((access) => access.thread === thread);
    const boxes = [...new Set(own.map(({ offset, writes }) => `${offset} ${writes}`))].map(
      (key) => {
        const alike = own.filter(({ offset, writes }) => `${offset} ${writes}` === key);
        const { offset, writes, field } = alike[0];
        const span = Math.min(Math.max(...alike.map(({ width }) => width ?? 1)), size - offset);
        const place = {
          "--column": offset + 1,
          "--span": span,
          title: alike.map(story).join("\n"),
        };
        const kind = `${writes ? "write" : "read"}.${alike.some(isChosen) ? "" : "faded"}`;
        return h(`span.${kind}`, place, field);
      },
    );
    const kinds = h("span.kinds", {}, h("span", {}, "writes"), h("span", {}, "reads"));
    const label = h("span.lane", { title: thread }, h("span.name", {}, thread), kinds);
    return [label, h(".bytes.two", {}, boxes)];
  });
  const unknown = accesses.some(({ width }) => width === null);
  return h(
    "div",
    {},
    h(".scroll", {}, h(".lanes", { "--columns": size }, byteAxis(size), lanes)),
    unknown && note("An access of unknown width is drawn as one byte."),
  );
}

/** @param {Access} access */
function story({ offset, field, writes, code, samples }) {
  const sampled = samples > 0 ? counted(samples, "sample") : "seen, but not sampled";
  const facts = [`+${offset}`, field, writes ? "written" : "read", code && `at ${code}`];
  return `${facts.filter(Boolean).join(" ")}: ${sampled}`;
}
