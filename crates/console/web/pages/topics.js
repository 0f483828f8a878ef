// All topics, by name.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { pager, search } from "../widgets/controls.js";
import { badge, empty, heading, link } from "../widgets/parts.js";
import { table } from "../widgets/table.js";

/** @import { Page, Route } from "../lib/route.js" */
/** @import { TopicList, TopicSummary } from "../views.js" */

const PAGE_SIZE = 50;

/** @type {Page<TopicList>} */
export const topicsPage = {
  reloadsOn: ["search", "offset"],
  load: (route, signal) =>
    get("topics", { search: route.get("search"), offset: route.count("offset"), limit: PAGE_SIZE }, signal),
  view: ({ topics, total }, route) => [
    heading(null, "Topics", search(route, "Search topics", ["offset"])),
    h(
      "section.card",
      {},
      topics.length ? topicTable(topics) : nothing(route),
      pager(route, "offset", PAGE_SIZE, total),
    ),
  ],
};

/** @param {TopicSummary[]} topics */
function topicTable(topics) {
  return table(topics, (topic) => topic.name, [
    ["Topic", (topic) => link("topics", topic.name), "primary"],
    ["Kind", (topic) => topic.is_internal && badge("Internal")],
    ["Partitions", (topic) => format.number(topic.partitions), "number"],
    ["Records", (topic) => format.number(topic.records), "number"],
    ["Size", (topic) => format.bytes(topic.size_bytes), "number"],
  ]);
}

/** @param {Route} route */
function nothing(route) {
  if (route.get("search") || route.count("offset")) return empty("No topic matches", "Try another search.");
  return empty("No topics yet", "Make one with ", h("code", {}, "kohort topic create orders"), ".");
}
