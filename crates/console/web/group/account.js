// One event of a group's history, in words.

import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { badge, folded, name } from "../widgets/parts.js";

/** @import { Content } from "../lib/dom.js" */
/** @import { GroupEvent, Identity, OtherEvent, Rebalance, Trigger } from "../views.js" */
/** @import { Roster } from "./roster.js" */

const INFERRED = [" ", h("span.badge.neutral", { title: "Kohort worked this cause out" }, "Inferred")];

/**
 * @param {GroupEvent} event
 * @param {Roster} roster
 * @returns {Content}
 */
export function account(event, roster) {
  if (event.kind === "rebalance") return rebalance(event, roster);
  return h("p.headline", {}, h("strong", {}, `${format.words(event.kind)}: `), particulars(event, roster));
}

/**
 * @param {Rebalance} event
 * @param {Roster} roster
 */
function rebalance(event, roster) {
  const { duration_ms, rounds } = event;
  const took = duration_ms === null ? badge("Under way", "warning") : `took ${format.duration(duration_ms)}`;
  const outcome = [
    `${event.protocol === "consumer" ? "Epoch" : "Generation"} ${event.generation}`,
    format.counted(event.members, "member"),
    `${format.counted(event.moved, "partition")} moved${rounds > 1 ? ` in ${rounds} rounds` : ""}`,
  ];
  const title = h("strong", {}, `Rebalance: ${format.words(event.cause).toLowerCase()}`);
  const further = event.further_causes.map((it) => [
    `Then ${format.words(it.cause).toLowerCase()}`,
    source(it, roster),
    " ",
    grounds(it),
  ]);
  return [
    h("p.headline", {}, title, source(event, roster), " ", h("span.took", {}, took)),
    h("p", {}, grounds(event)),
    h("div.further", {}, folded(further)),
    phases(event, roster),
    duration_ms !== null && h("details", {}, h("summary", {}, outcome.join(" · ")), changes(event, roster)),
  ];
}

/**
 * @param {Trigger} trigger
 * @param {Roster} roster
 */
function source({ member, is_inferred }, roster) {
  return [member && [" ", who(member, roster)], is_inferred && INFERRED];
}

/** @param {Trigger} trigger */
function grounds({ reason, detail }) {
  return [
    reason && [h("span.quiet", {}, "The client said "), h("q", {}, name(reason))],
    reason && detail && " · ",
    detail && name(detail),
  ];
}

/**
 * @param {Rebalance} event
 * @param {Roster} roster
 */
function phases(event, roster) {
  const total = event.phases.reduce((sum, phase) => sum + phase.duration_ms, 0) || 1;
  const items = event.phases.map(({ name, duration_ms, held_up_by }) =>
    h(
      "li",
      { "--share": duration_ms / total },
      `${format.words(name)} ${format.duration(duration_ms)}`,
      held_up_by && [", held up by ", roster.tag(held_up_by)],
    ),
  );
  return h("ul.phases", {}, items);
}

/**
 * @param {Rebalance} event
 * @param {Roster} roster
 */
function changes({ joined, joined_count, left, left_count, moves, moved }, roster) {
  /** @type {(id: string | null) => Content} */
  const owner = (id) => (id === null ? h("i.quiet", {}, "nobody") : roster.tag(id));
  /** @type {(members: Identity[], count: number) => Content} */
  const tags = (members, count) => [
    members.map((member) => [roster.tag(member), " "]),
    count > members.length && `and ${format.number(count - members.length)} more`,
  ];
  const unlisted = moves.reduce((rest, move) => rest - move.partitions.length, moved);
  const lines = [
    joined.length > 0 && ["Joined: ", tags(joined, joined_count)],
    left.length > 0 && ["Left: ", tags(left, left_count)],
    ...moves.map((move) => [format.partitions([move]), ": ", owner(move.from), " → ", owner(move.to)]),
    unlisted > 0 && `and ${format.counted(unlisted, "more partition")}`,
  ].filter(Boolean);
  const items = (lines.length ? lines : ["Nothing changed hands."]).map((line) => h("li", {}, line));
  return h("ul.moves", {}, items);
}

/**
 * @param {Identity} client
 * @param {Roster} roster
 */
function who(client, roster) {
  return [roster.tag(client), client.host && h("span.quiet", {}, ` on ${client.host}`)];
}

/**
 * @param {OtherEvent} event
 * @param {Roster} roster
 * @returns {Content}
 */
function particulars(event, roster) {
  switch (event.kind) {
    case "eviction": {
      const limit = event.timeout_ms !== null && ` of ${format.duration(event.timeout_ms)}`;
      const why = event.timeout ? [" exceeded its ", h("code", {}, event.timeout), limit] : ` (${event.cause})`;
      return [who(event.member, roster), why, event.is_inferred && INFERRED];
    }
    case "member-replaced":
      return [who(event.member, roster), " took the place of ", who(event.replaced, roster)];
    case "member-fenced":
      return [
        who(event.member, roster),
        " was turned away",
        times(event.count),
        ", as ",
        who(event.holder, roster),
        " has its instance id",
      ];
    case "commit-refused":
      return [who(event.member, roster), " got ", h("code", {}, event.error), times(event.count)];
    case "join-refused":
      return [
        who(event.by, roster),
        " got ",
        h("code", {}, event.error),
        times(event.count),
        h("small", {}, event.detail),
      ];
    case "protocol-changed":
      return event.protocol === "consumer" ? "to KIP-848" : "back to classic";
    case "offsets-reset": {
      const changed = event.offsets.map(
        ({ topic, partition, from, to }) => `${topic} ${partition}: ${from ?? "none"} → ${to}`,
      );
      return [
        who(event.by, roster),
        ` set ${format.counted(event.count, "offset")}`,
        h("small", {}, format.list(changed)),
      ];
    }
    case "offsets-expired":
    case "offsets-deleted": {
      const why =
        "by" in event ? event.by && [", by ", who(event.by, roster)] : `, after ${format.duration(event.retention_ms)}`;
      return [
        format.counted(event.count, "offset"),
        why ?? ", with the topic",
        h("small", {}, format.partitions(event.partitions)),
      ];
    }
    case "group-deleted":
      return event.by ? ["by ", who(event.by, roster)] : "nothing was left in it";
  }
}

/** @param {number} count */
function times(count) {
  return count > 1 && ` ${format.number(count)} times`;
}
