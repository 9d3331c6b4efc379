// Adding up the rows that a choice selects. Nothing else on the page is computed.

/** @import {Breakdown, Choice, Facet, Sum} from "./data.js" */
/** @typedef {Sum & {details: number[]}} Row */

/** @type {Facet[]} */
export const FACETS = ["object", "function", "thread"];

/**
 * One row for each combination of details, costliest first. A large recording's slices may not
 * answer the whole choice, and then `caveat` says so.
 * @param {Breakdown} breakdown
 * @param {Choice} choice
 */
export function select({ details, slices }, choice) {
  const chosen = FACETS.filter((facet) => choice[facet] !== undefined);
  /** @param {{by: Facet[]}} slice */
  const missed = ({ by }) => chosen.filter((facet) => !by.includes(facet));
  const slice = slices.reduce((best, it) => (missed(it).length < missed(best).length ? it : best));
  const { by, rows: numbers } = slice;
  const width = by.length + details + 2;
  /** @type {Map<string, Row>} */
  const found = new Map();
  for (let at = 0; at < numbers.length; at += width) {
    if (by.some((facet, i) => chosen.includes(facet) && choice[facet] !== numbers[at + i]))
      continue;
    const positions = numbers.slice(at + by.length, at + width - 2);
    const key = positions.join();
    const row = found.get(key) ?? { details: positions, samples: 0, amount: 0 };
    row.samples += numbers[at + width - 2];
    row.amount += numbers[at + width - 1];
    found.set(key, row);
  }
  const rows = [...found.values()].sort((a, b) => b.amount - a.amount || b.samples - a.samples);
  const ignored = missed(slice).join(" or ");
  const caveat = ignored
    ? `Not filtered by ${ignored}: the recording has more combinations than a page holds. ` +
      "A page made with --where has them."
    : null;
  return { rows, whole: total(rows), caveat };
}

/**
 * @param {Sum[]} sums
 * @returns {Sum}
 */
export function total(sums) {
  return {
    samples: sums.reduce((all, { samples }) => all + samples, 0),
    amount: sums.reduce((all, { amount }) => all + amount, 0),
  };
}

/** @param {Sum[]} sums */
export function largestAmount(sums) {
  return sums.reduce((largest, { amount }) => Math.max(largest, amount), 0);
}
