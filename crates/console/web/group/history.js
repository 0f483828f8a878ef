// What has happened to a group, the newest first.

import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { card, empty } from "../widgets/parts.js";
import { account } from "./account.js";

/** @import { Route } from "../lib/route.js" */
/** @import { GroupEvent } from "../views.js" */
/** @import { Roster } from "./roster.js" */

const SHOWN_AT_FIRST = 5;
const SHOWN_PER_PRESS = 25;

/**
 * @param {GroupEvent[]} events
 * @param {Roster} roster
 * @param {Route} route
 */
export function historyCard(events, roster, route) {
  if (!events.length) return card("History", null, empty("Nothing has happened yet"));
  const shown = events.slice(firstShown(events, route));
  const entries = shown.map((event) => {
    const id = entryId(event, events);
    const props = { key: id, id, tabindex: -1, class: isTrouble(event) ? "critical" : "neutral" };
    return h("li", props, h("time", {}, format.time(event.at_ms)), h("div", {}, account(event, roster)));
  });
  // Once the reader is in the list, new events no longer push old ones off it.
  const list = h("ol.history", { onfocusin: () => keep(shown[0], route) }, entries.reverse());
  const older = events.at(-shown.length - SHOWN_PER_PRESS) ?? events[0];
  const more = h(
    "div.pager",
    {},
    h("span", {}, `The latest ${shown.length} of ${format.counted(events.length, "event")}`),
    h("button", { "aria-disabled": shown.length === events.length, onclick: () => keep(older, route) }, "Show more"),
  );
  return card("History", null, list, events.length > SHOWN_AT_FIRST && more);
}

/**
 * Takes the reader to an event's entry.
 * @param {GroupEvent} event
 * @param {GroupEvent[]} events
 * @param {Route} route
 */
export function reveal(event, events, route) {
  keep(events[Math.min(events.indexOf(event), firstShown(events, route))], route);
  document.getElementById(entryId(event, events))?.focus();
}

/** @param {GroupEvent} event */
export function isTrouble(event) {
  if (event.kind === "rebalance") return event.cause.endsWith("-timeout");
  return ["eviction", "member-fenced", "commit-refused", "join-refused", "offsets-expired"].includes(event.kind);
}

/**
 * Lists this event, and all that come after it, from now on.
 * @param {GroupEvent} event
 * @param {Route} route
 */
function keep(event, route) {
  route.choose({ since: event.at_ms });
}

/**
 * @param {GroupEvent[]} events
 * @param {Route} route
 */
function firstShown(events, route) {
  const sinceMs = Number(route.get("since") ?? Infinity);
  const kept = events.findIndex((event) => event.at_ms >= sinceMs);
  return Math.min(kept < 0 ? Infinity : kept, Math.max(events.length - SHOWN_AT_FIRST, 0));
}

/**
 * The same from one update to the next, while older events are dropped.
 * @param {GroupEvent} event
 * @param {GroupEvent[]} events
 */
export function entryId(event, events) {
  return `event-${event.at_ms}-${events.filter((other) => other.at_ms === event.at_ms).indexOf(event)}`;
}
