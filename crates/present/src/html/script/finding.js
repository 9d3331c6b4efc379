// A verdict that opens onto its evidence.

/** @import {Finding} from "./data.js" */
/** @import {Child} from "./dom.js" */
import { h, note, prose, table } from "./dom.js";

/**
 * @param {Omit<Finding, "sites" | "objects">} verdict
 * @param {Record<string, string | boolean>} attributes
 * @param {Child[]} proof
 */
export function disclosure({ headline, cost, confidence, evidence, advice }, attributes, proof) {
  return h(
    `details.verdict.${confidence}`,
    attributes,
    h("summary", {}, h("b", {}, headline), h("span.cost", {}, cost)),
    h(
      ".evidence",
      {},
      advice && h("p.advice", {}, prose(advice)),
      evidence && h("p", {}, prose(evidence)),
      proof,
    ),
  );
}

/**
 * @param {Finding} found
 * @param {boolean} open
 * @param {Child} [actions]
 */
export function finding(found, open, actions) {
  const sites = found.sites.rows.length > 0 ? table(found.sites) : note("No access was sampled.");
  return disclosure(found, { open }, [sites, actions]);
}
