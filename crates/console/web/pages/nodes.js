// The cluster's nodes.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { badge, figures, heading, name } from "../widgets/parts.js";
import { table } from "../widgets/table.js";

/** @import { Page } from "../lib/route.js" */
/** @import { Cluster, ClusterNode } from "../views.js" */

/** @type {Record<string, string>} */
const TONES = { up: "healthy", down: "critical" };

/** @type {Page<Cluster>} */
export const nodesPage = {
  reloadsOn: [],
  load: (_, signal) => get("cluster", {}, signal),
  view({ cluster_id, version, controller, nodes }) {
    const up = nodes.filter((node) => node.state === "up").length;
    const rows = table(nodes, (node) => node.id, [
      ["Node", (node) => [h("strong", {}, node.id), node.rack !== null && h("small", {}, "Rack ", name(node.rack))]],
      ["State", ({ state }) => h("span.badge.dot", { class: TONES[state] ?? "warning" }, format.words(state))],
      ["Roles", (node) => roles(node, controller), "badges"],
      ["Listeners", (node) => node.listeners.map((listener) => h("div", {}, h("code", {}, listener)))],
      ["Shards led", (node) => format.number(node.shards_led), "number"],
      ["Held", (node) => format.number(node.shards_held), "number"],
      ["Behind", ({ shards_behind }) => shards_behind && badge(shards_behind, "warning"), "number"],
      ["Groups", (node) => format.number(node.groups), "number"],
      ["Free disk", (node) => format.bytes(node.free_disk_bytes), "number"],
    ]);
    return [
      heading(null, "Nodes"),
      figures([
        ["Up", `${up} of ${nodes.length}`, nodes.some((node) => node.state === "down") && "critical"],
        ["Active controller", controller === null ? "None" : `Node ${controller}`, controller === null && "critical"],
        ["Version", version],
        ["Cluster id", h("code", {}, cluster_id)],
      ]),
      h("section.card", {}, rows),
    ];
  },
};

/**
 * @param {ClusterNode} node
 * @param {number | null} controller
 */
function roles(node, controller) {
  return [
    node.is_broker && badge("Broker"),
    node.is_controller && badge(node.id === controller ? "Active controller" : "Controller"),
  ];
}
