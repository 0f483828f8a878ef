// Joins the address, the poller and the pages.

import { Refusal } from "./lib/api.js";
import { h, render } from "./lib/dom.js";
import { Poller } from "./lib/poller.js";
import { Route } from "./lib/route.js";
import { words } from "./lib/format.js";
import { groupPage } from "./pages/group.js";
import { groupsPage } from "./pages/groups.js";
import { nodesPage } from "./pages/nodes.js";
import { topicPage } from "./pages/topic.js";
import { topicsPage } from "./pages/topics.js";
import { missing } from "./widgets/parts.js";
import { shell } from "./widgets/shell.js";

/** @import { Page } from "./lib/route.js" */

/** @type {Map<string, Page<any>>} */
const PAGES = new Map(
  Object.entries({
    groups: groupsPage,
    "groups/": groupPage,
    topics: topicsPage,
    "topics/": topicPage,
    nodes: nodesPage,
  }),
);
/** @type {Page<any>} */
const NO_PAGE = { reloadsOn: [], load: async () => null, view: () => missing("There is no such page", "groups") };

const root = /** @type {HTMLElement} */ (document.getElementById("app"));
const poller = new Poller(load);
let visit = arrive();

function arrive() {
  const route = new Route(location.hash, (names) => {
    if (names.some((name) => visit.page.reloadsOn.includes(name))) poller.refresh();
    draw();
  });
  document.title = `${route.name ?? words(route.section)} · Kohort`;
  return {
    route,
    key: location.hash,
    page: PAGES.get(route.section + (route.name === null ? "" : "/")) ?? NO_PAGE,
    loaded: /** @type {{ data: unknown, atMs: number } | null} */ (null),
    error: /** @type {unknown} */ (null),
  };
}

/** @param {AbortSignal} signal */
async function load(signal) {
  const current = visit;
  try {
    current.loaded = { data: await current.page.load(current.route, signal), atMs: Date.now() };
    current.error = null;
  } catch (error) {
    current.error = error;
    // Each further try would bring the browser's password prompt back.
    if (error instanceof Refusal && error.status === 401) poller.isPaused = true;
  }
  draw();
}

/** @param {boolean} isPaused */
function pause(isPaused) {
  poller.isPaused = isPaused;
  if (!isPaused) poller.refresh();
  draw();
}

function draw() {
  const { route, key, page, loaded, error } = visit;
  const status = { isPaused: poller.isPaused, error, loadedAtMs: loaded?.atMs ?? null, pause };
  const content = loaded ? page.view(loaded.data, route) : !error && h("p.loading", {}, "Loading…");
  render(root, shell(route.section, status, h("div.page", { key }, content)));
}

addEventListener("hashchange", () => {
  visit = arrive();
  draw();
  root.querySelector("main")?.focus({ preventScroll: true });
  scrollTo(0, 0);
  poller.restart();
});

addEventListener("keydown", (event) => {
  const search = root.querySelector("input");
  if (event.key !== "/" || event.ctrlKey || event.metaKey || !search || event.target instanceof HTMLInputElement)
    return;
  event.preventDefault();
  search.focus();
});

draw();
poller.refresh();
