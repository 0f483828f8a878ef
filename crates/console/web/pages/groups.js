// All groups, the least healthy first.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { pager, search } from "../widgets/controls.js";
import { badge, empty, heading, healthBadge, link, meter } from "../widgets/parts.js";
import { table } from "../widgets/table.js";

/** @import { Page, Route } from "../lib/route.js" */
/** @import { GroupList, GroupSummary } from "../views.js" */

const PAGE_SIZE = 50;

/** @type {Page<GroupList>} */
export const groupsPage = {
  reloadsOn: ["search", "health", "offset"],
  load(route, signal) {
    const query = { search: route.get("search"), health: route.get("health"), offset: route.count("offset") };
    return get("groups", { ...query, limit: PAGE_SIZE }, signal);
  },
  view: (list, route) => [
    heading(null, "Groups", search(route, "Search groups", ["offset"])),
    list.is_partial && h("p.notice.warning", {}, "A coordinator did not answer, so some groups are missing."),
    healthFilter(list, route),
    h(
      "section.card",
      {},
      list.groups.length ? groupTable(list.groups) : nothing(route),
      pager(route, "offset", PAGE_SIZE, list.total),
    ),
  ],
};

/**
 * @param {GroupList} list
 * @param {Route} route
 */
function healthFilter({ critical, warning, healthy }, route) {
  const counts = { all: critical + warning + healthy, critical, warning, healthy };
  const tiles = Object.entries(counts).map(([label, count]) => {
    const health = label === "all" ? null : label;
    return h(
      "button.tile",
      {
        class: health && count ? health : "neutral",
        "aria-pressed": route.get("health") === health,
        onclick: () => route.choose({ health, offset: 0 }),
      },
      h("span", { class: health && "dot" }, format.words(label)),
      h("strong", {}, format.number(count)),
    );
  });
  return h("div.tiles", { key: "health", role: "group", "aria-label": "Filter by health" }, tiles);
}

/** @param {GroupSummary[]} groups */
function groupTable(groups) {
  return table(groups, (group) => group.id, [
    ["Group", (group) => [link("groups", group.id), h("small.clipped", {}, format.list(group.topics, 3))], "primary"],
    ["Health", (group) => healthBadge(group.health)],
    ["Findings", (group) => [...new Set(group.findings)].map((kind) => badge(format.words(kind))), "badges"],
    ["State", (group) => [group.state, h("small", {}, format.PROTOCOLS[group.protocol])]],
    ["Members", (group) => format.number(group.members), "number"],
    ["Coverage", coverage, "number"],
    ["Lag", (group) => format.lag(group), "number"],
    ["Behind by", (group) => format.seconds(group.lag_seconds), "number"],
  ]);
}

/** @param {GroupSummary} group */
function coverage({ coverage, findings }) {
  // During a rebalance, partitions are rightly without owners.
  const tone = findings.includes("unowned-partitions") ? "critical" : "healthy";
  return [format.percent(coverage), coverage !== null && meter(coverage, tone)];
}

/** @param {Route} route */
function nothing(route) {
  if (groupsPage.reloadsOn.some((choice) => route.get(choice))) {
    return empty("No group matches", "Try another search or health.");
  }
  return empty(
    "No groups yet",
    "A group appears here when a consumer joins it or commits an offset. To see some at work, run ",
    h("code", {}, "kohort demo"),
    ".",
  );
}
