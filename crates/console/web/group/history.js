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
  const count = shownCount(route);
  const entries = events.slice(-count).map((event) => {
    const id = entryId(event, events);
    const tone = isTrouble(event) ? "critical" : "neutral";
    const content = account(event, roster);
    return h(
      "li",
      { key: id, id, tabindex: -1, class: tone },
      h("time", {}, format.time(event.at_ms)),
      h("div", {}, content),
    );
  });
  const more = h(
    "div.pager",
    {},
    h("span", {}, `The latest ${entries.length} of ${format.counted(events.length, "event")}`),
    h(
      "button",
      { "aria-disabled": count >= events.length, onclick: () => route.choose({ events: count + SHOWN_PER_PRESS }) },
      "Show more",
    ),
  );
  return card("History", null, h("ol.history", {}, entries.reverse()), events.length > SHOWN_AT_FIRST && more);
}

/**
 * Takes the reader to an event's entry.
 * @param {GroupEvent} event
 * @param {GroupEvent[]} events
 * @param {Route} route
 */
export function reveal(event, events, route) {
  const needed = events.length - events.indexOf(event);
  // With room to spare, so that the next event does not push it off the list.
  if (needed >= shownCount(route)) route.choose({ events: needed + SHOWN_PER_PRESS });
  document.getElementById(entryId(event, events))?.focus();
}

/** @param {GroupEvent} event */
export function isTrouble(event) {
  if (event.kind === "rebalance") return event.cause.endsWith("-timeout");
  return ["eviction", "member-fenced", "commit-refused", "offsets-expired"].includes(event.kind);
}

/** @param {Route} route */
function shownCount(route) {
  return route.count("events") || SHOWN_AT_FIRST;
}

/**
 * The same from one update to the next, while older events are dropped.
 * @param {GroupEvent} event
 * @param {GroupEvent[]} events
 */
function entryId(event, events) {
  return `event-${event.at_ms}-${events.filter((other) => other.at_ms === event.at_ms).indexOf(event)}`;
}
