// Where the group is in each partition.

import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { paged, switcher } from "../widgets/controls.js";
import { card, empty, link, meter, name } from "../widgets/parts.js";
import { table } from "../widgets/table.js";

/** @import { Route } from "../lib/route.js" */
/** @import { GroupPartition } from "../views.js" */
/** @import { Roster } from "./roster.js" */

const PAGE_SIZE = 25;

/**
 * @param {GroupPartition[]} partitions
 * @param {Roster} roster
 * @param {number} nowMs
 * @param {Route} route
 */
export function offsetsCard(partitions, roster, nowMs, route) {
  const isByLag = route.get("order") === "lag";
  const ordered = isByLag ? partitions.toSorted((a, b) => (b.lag ?? -1) - (a.lag ?? -1)) : partitions;
  const { items, pager } = paged(route, "offsets", PAGE_SIZE, ordered);
  const mostLag = partitions.reduce((most, { lag }) => Math.max(most, lag ?? 0), 1);
  const rows = table(items, (row) => `${row.partition} ${row.topic}`, [
    ["Topic", (row) => link("topics", row.topic)],
    ["Partition", (row) => row.partition, "number"],
    ["Owner", ({ owners }) => (owners.length ? owners.map((id) => roster.tag(id)) : format.UNKNOWN), "badges"],
    ["Start", (row) => format.number(row.start_offset), "number"],
    ["Committed", (row) => format.number(row.committed_offset), "number"],
    ["End", (row) => format.number(row.end_offset), "number"],
    ["Lag", ({ lag }) => [format.number(lag), meter((lag ?? 0) / mostLag)], "number"],
    ["Behind by", (row) => format.seconds(row.lag_seconds), "number"],
    ["Last commit", (row) => lastCommit(row, nowMs)],
  ]);
  const order = switcher(route, "order", [
    [null, "By partition"],
    ["lag", "By lag"],
  ]);
  return card("Offsets", order, items.length ? rows : empty("No offsets to show"), pager);
}

/**
 * @param {GroupPartition} partition
 * @param {number} nowMs
 */
function lastCommit({ committed_at_ms, expires_at_ms, waits_for }, nowMs) {
  const transaction = waits_for && name(waits_for.transactional_id ?? `producer ${waits_for.producer_id}`);
  return [
    committed_at_ms === null ? format.UNKNOWN : format.ago(nowMs - committed_at_ms),
    expires_at_ms !== null && h("small", {}, `Expires in ${format.duration(Math.max(expires_at_ms - nowMs, 0))}`),
    transaction && h("small.clipped", {}, "Waits for a transaction of ", transaction),
  ];
}
