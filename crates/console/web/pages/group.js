// One group: what is wrong, what happened, who owns what, and how far behind it is.

import { matching } from "../group/filter.js";
import { findings } from "../group/findings.js";
import { historyCard } from "../group/history.js";
import { lagCard } from "../group/lag.js";
import { mapCard } from "../group/map.js";
import { membersCard } from "../group/members.js";
import { offsetsCard } from "../group/offsets.js";
import { Roster } from "../group/roster.js";
import { timelineCard } from "../group/timeline.js";
import { get, unlessMissing } from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { search } from "../widgets/controls.js";
import { badge, figures, heading, healthBadge, missing, name } from "../widgets/parts.js";

/** @import { Page } from "../lib/route.js" */
/** @import { Group, GroupEvent, History } from "../views.js" */

/** @type {Page<{ group: Group | null, events: GroupEvent[], roster: Roster }>} */
export const groupPage = {
  reloadsOn: [],
  async load(route, signal) {
    // The id goes in the query, since a path cannot hold an empty one, `.` or `..`.
    const query = { id: route.name };
    /** @type {Group | null} */
    const group = await unlessMissing(get("groups/-", query, signal));
    /** @type {History | null} */
    const history = await unlessMissing(get("groups/-/history", query, signal));
    const events = history?.events ?? [];
    return { group, events, roster: new Roster(group?.members ?? [], events) };
  },
  view({ group, events, roster }, route) {
    if (!group) {
      return [
        heading("groups", name(route.name ?? "")),
        missing(events.length ? "This group no longer exists" : "There is no such group", "groups"),
        events.length > 0 && historyCard(events, roster, route),
      ];
    }
    const { members, partitions } = matching(group, route);
    const hasMembers = group.protocol !== "self-assigned";
    return [
      heading(
        "groups",
        name(group.id),
        healthBadge(group.health),
        badge(group.state),
        badge(format.PROTOCOLS[group.protocol]),
        !["", "consumer"].includes(group.protocol_type) && badge(name(group.protocol_type)),
        search(route, "Filter by member, host or topic", ["lanes", "map", "members", "offsets"]),
      ),
      summary(group),
      findings(group.findings),
      hasMembers && timelineCard(events, roster, group.seen_at_ms, route),
      h("div.columns", { key: "now" }, mapCard(group, partitions, roster, route), lagCard(group)),
      historyCard(events, roster, route),
      hasMembers && membersCard(members, roster, route),
      offsetsCard(partitions, roster, group.seen_at_ms, route),
    ];
  },
};

/** @param {Group} group */
function summary(group) {
  const hasMembers = group.protocol !== "self-assigned";
  const hasUnowned = group.findings.some((finding) => finding.kind === "unowned-partitions");
  return figures([
    ["Members", format.number(group.members.length)],
    ["Coverage", format.percent(group.coverage), hasUnowned && "critical"],
    [group.uncommitted_records > 0 ? "Lag + never committed" : "Lag in records", format.lag(group)],
    ["Behind by", format.seconds(group.lag_seconds)],
    [group.protocol === "consumer" ? "Epoch" : "Generation", format.number(hasMembers ? group.generation : null)],
    ["Assignor", group.assignor ? name(group.assignor) : format.UNKNOWN],
    ["Coordinator", `Node ${group.coordinator}`],
  ]);
}
