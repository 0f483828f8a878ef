// Each partition as a cell, in its owner's colour.

import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { paged, switcher } from "../widgets/controls.js";
import { card, empty, link, name } from "../widgets/parts.js";

/** @import { Route } from "../lib/route.js" */
/** @import { Group, GroupPartition } from "../views.js" */
/** @import { Roster } from "./roster.js" */

const CELLS_PER_PAGE = 400;
/** Above this, a cell has room only for its number. */
const MOST_LARGE_CELLS = 36;

/**
 * @param {Group} group
 * @param {GroupPartition[]} partitions
 * @param {Roster} roster
 * @param {Route} route
 */
export function mapCard(group, partitions, roster, route) {
  const faults = faultsOf(group);
  const wanted = route.get("show") === "faults" ? partitions.filter(faults) : partitions;
  const { items, pager } = paged(route, "map", CELLS_PER_PAGE, wanted);
  const isDense = items.length > MOST_LARGE_CELLS;
  const nobody = group.protocol === "self-assigned" ? "self-assigned" : "no owner";
  const topics = [...Map.groupBy(items, (partition) => partition.topic)].map(([topic, ofTopic]) => {
    const cells = ofTopic.map((partition) => cell(partition, faults(partition), roster, nobody, isDense));
    return h("div.topic", { key: topic }, h("h3", {}, link("topics", topic)), h("ul", {}, cells));
  });
  return card(
    "Partition map",
    switcher(route, "show", [
      [null, "All"],
      ["faults", "In findings"],
    ]),
    topics.length ? h("div.map", { class: isDense && "dense" }, topics) : empty("No partitions to show"),
    pager,
  );
}

/**
 * @param {Group} group
 * @returns {(partition: GroupPartition) => string | undefined} The kind of finding that names a partition.
 */
function faultsOf(group) {
  /** @type {Map<string, string>} */
  const kinds = new Map();
  for (const { kind, partitions: topics } of group.findings.toReversed()) {
    for (const { topic, partitions } of topics) for (const number of partitions) kinds.set(`${number} ${topic}`, kind);
  }
  return ({ topic, partition }) => kinds.get(`${partition} ${topic}`);
}

/**
 * @param {GroupPartition} partition
 * @param {string | undefined} fault
 * @param {Roster} roster
 * @param {string} nobody
 * @param {boolean} isDense
 */
function cell({ topic, partition, owners, lag }, fault, roster, nobody, isDense) {
  const owner = format.list(owners.map((id) => roster.name(id))) || nobody;
  const facts = [`${topic} ${partition}: ${owner}`, `lag ${format.number(lag)}`, fault && format.words(fault)];
  return h(
    "li.cell",
    {
      key: partition,
      class: [!owners.length && "unowned", fault && "faulty"].filter(Boolean).join(" "),
      "--colour": roster.lane(owners[0])?.colour,
      title: facts.filter(Boolean).join(" · "),
    },
    h("b", {}, partition),
    !isDense && [h("small", {}, lag === null ? "" : `lag ${format.compact(lag)}`), h("span.clipped", {}, name(owner))],
  );
}
