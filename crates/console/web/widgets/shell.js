// What surrounds every page: the navigation, and whether what it shows is live.

import { Refusal } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { time, words } from "../lib/format.js";

/** @import { Content } from "../lib/dom.js" */
/** @typedef {{ isPaused: boolean, error: unknown, loadedAtMs: number | null, pause: (is: boolean) => void }} Status */

/** @type {Record<number, string>} */
const REFUSALS = { 401: "Sign in to see this.", 403: "You are not allowed to see this.", 503: "Not available yet." };

/**
 * @param {string} section
 * @param {Status} status
 * @param {Content} content
 */
export function shell(section, status, content) {
  const links = ["groups", "topics", "nodes"].map((name) =>
    h("a", { href: `#/${name}`, "aria-current": name === section ? "page" : null }, words(name)),
  );
  return [
    h("button.skip", { onclick: () => document.querySelector("main")?.focus() }, "Skip to content"),
    h(
      "header.top",
      {},
      h("a.brand", { href: "#/groups" }, h("img", { src: "icon.svg", alt: "", width: 24, height: 24 }), "Kohort"),
      h("nav", { "aria-label": "Sections" }, links),
      liveness(status),
    ),
    h(
      "main",
      { tabindex: -1, class: status.error ? "stale" : null },
      h("div.problems", { role: "alert" }, Boolean(status.error) && problem(status)),
      content,
    ),
    h("footer", {}, h("a", { href: "api/v1/openapi.json" }, "JSON API"), h("a", { href: "metrics" }, "Metrics")),
  ];
}

/** @param {Status} status */
function liveness({ isPaused, error, pause }) {
  let [state, tone] = ["Live", "healthy"];
  if (error) [state, tone] = error instanceof Refusal ? ["Not updating", "warning"] : ["Disconnected", "critical"];
  else if (isPaused) [state, tone] = ["Paused", "neutral"];
  return h(
    "div.liveness",
    {},
    h("span.dot", { role: "status", class: tone }, state),
    h("button", { onclick: () => pause(!isPaused) }, isPaused ? "Resume" : "Pause"),
  );
}

/** @param {Status} status */
function problem({ isPaused, error, loadedAtMs, pause }) {
  const isRefusal = error instanceof Refusal;
  return h(
    "div.notice.critical",
    {},
    h("strong", {}, isRefusal ? (REFUSALS[error.status] ?? "That request failed.") : "Kohort does not answer."),
    isRefusal && h("bdi", {}, error.message),
    loadedAtMs !== null && h("span", {}, `This page is as of ${time(loadedAtMs)}.`),
    isPaused ? h("button", { onclick: () => pause(false) }, "Try again") : h("span", {}, "Trying again…"),
  );
}
