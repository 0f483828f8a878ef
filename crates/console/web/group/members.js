// The group's members as they are now.

import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { paged } from "../widgets/controls.js";
import { badge, card, empty, name } from "../widgets/parts.js";
import { table } from "../widgets/table.js";

/** @import { Route } from "../lib/route.js" */
/** @import { Member } from "../views.js" */
/** @import { Roster } from "./roster.js" */

const PAGE_SIZE = 20;

/**
 * @param {Member[]} members
 * @param {Roster} roster
 * @param {Route} route
 */
export function membersCard(members, roster, route) {
  const { items, pager } = paged(route, "members", PAGE_SIZE, members);
  const rows = table(items, (member) => member.member_id, [
    ["Member", (member) => identity(member, roster), "badges"],
    ["Client", (member) => [h("span.clipped", {}, name(member.client_id)), h("small", {}, member.host)]],
    ["Subscription", subscription, "wraps"],
    ["Assignment", assignment, "wraps"],
    ["Session timeout", (member) => format.duration(member.session_timeout_ms), "number"],
    ["Poll interval", (member) => format.duration(member.rebalance_timeout_ms), "number"],
  ]);
  return card("Members", null, items.length ? rows : empty("No members to show"), pager);
}

/**
 * @param {Member} member
 * @param {Roster} roster
 */
function identity(member, roster) {
  return [
    roster.tag(member),
    member.is_leader && badge("Leader"),
    member.instance_id !== null && badge("Static"),
    h("small.clipped", { title: member.member_id }, name(member.member_id)),
  ];
}

/** @param {Member} member */
function subscription({ subscription, pattern }) {
  return [
    subscription ? format.list(subscription) : badge("Opaque"),
    pattern && h("small", {}, h("code", {}, pattern)),
  ];
}

/** @param {Member} member */
function assignment({ assignment }) {
  if (!assignment) return badge("Opaque");
  return format.partitions(assignment.filter(({ partitions }) => partitions.length)) || h("i.quiet", {}, "Nothing");
}
