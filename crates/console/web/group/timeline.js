// Rebalances against time, with a lane for each member.

import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { paged, switcher } from "../widgets/controls.js";
import { card, empty } from "../widgets/parts.js";
import { isNamed } from "./filter.js";
import { entryId, isTrouble, reveal } from "./history.js";
import { end } from "./roster.js";

/** @import { Props, View } from "../lib/dom.js" */
/** @import { Route } from "../lib/route.js" */
/** @import { GroupEvent, Identity } from "../views.js" */
/** @import { Lane, Roster } from "./roster.js" */
/** @typedef {(fromMs: number, toMs?: number) => Props} Place */

const LANES_PER_PAGE = 12;
const LATEST_EVENTS = 24;
const SHORTEST_SPAN_MS = 20_000;
const SHORTEST_CALM_MS = 120_000;
const NOTABLE_SHARE = 0.05;
const TICKS = [0, 0.25, 0.5, 0.75, 1];
const LEGEND = { cause: "Caused it", wait: "Held it up", trouble: "Evicted or refused" };
/** @type {Record<string, number>} */
const STEPS = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity };

/**
 * @param {GroupEvent[]} events
 * @param {Roster} roster
 * @param {number} nowMs
 * @param {Route} route
 */
export function timelineCard(events, roster, nowMs, route) {
  if (!roster.lanes.length) return card("Timeline", null, empty("No members in this group's history"));
  const [startMs, untilMs] = period(events, nowMs, route.get("range"));
  const spanMs = untilMs - startMs;
  /** @type {(atMs: number) => string} */
  const percent = (atMs) => (Math.min(Math.max((atMs - startMs) / spanMs, 0), 1) * 100).toFixed(2);
  /** @type {Place} */
  const place = (fromMs, toMs = fromMs) => ({ "--from": percent(fromMs), "--to": percent(toMs) });
  const shown = events.filter((event) => endMs(event) >= startMs);
  const marks = marksByLane(shown, roster, place);
  const { items, pager } = paged(route, "lanes", LANES_PER_PAGE, lanesSince(startMs, roster, marks, route));

  const lanes = items.map((lane) => {
    const stays = lane.stays.filter((stay) => stay.toMs >= startMs);
    const bars = stays.map((stay) => h("i.stay", place(stay.fromMs, stay.toMs)));
    const track = h("div.track", { "--colour": lane.colour }, bars, marks.get(lane));
    return h("div.lane", { key: lane.identity.member_id }, roster.tag(lane.identity), track);
  });
  const rebalances = shown.filter((event) => event.kind === "rebalance");
  const bands = rebalances.map((event) => h("i.band", place(event.at_ms, endMs(event))));
  const pins = rebalances.map((event, index) => {
    const took = event.duration_ms === null ? "under way" : format.duration(event.duration_ms);
    const label = [
      format.time(event.at_ms),
      format.words(event.cause),
      event.member && roster.name(event.member),
      took,
    ];
    return h("button.pin", {
      ...place(event.at_ms),
      key: entryId(event, events),
      class: isTrouble(event) && "critical",
      // One stop for the Tab key; the arrows go along it.
      tabindex: index === rebalances.length - 1 ? 0 : -1,
      "aria-label": label.filter(Boolean).join(" · "),
      onclick: () => reveal(event, events, route),
    });
  });
  const ticks = TICKS.map((share) =>
    h("span", {}, share === 1 && untilMs === nowMs ? "now" : format.time(startMs + share * spanMs)),
  );
  const legend = Object.entries(LEGEND).map(([kind, text]) => h("span", {}, h("i", { class: kind }), text));
  const ranges = switcher(route, "range", [
    [null, "Latest"],
    ["minutes", "5 min"],
    ["hour", "1 h"],
    ["all", "All"],
  ]);
  return card(
    "Timeline",
    [h("div.legend", {}, legend), ranges],
    h(
      "div.timeline",
      {},
      h("div.bands", {}, bands),
      h(
        "div.lane",
        { key: "pins" },
        h("span.quiet", {}, format.counted(rebalances.length, "rebalance")),
        h("div.track", { role: "toolbar", "aria-label": "Rebalances", onkeydown: step }, pins),
      ),
      lanes,
      h("div.ticks", { key: "ticks" }, ticks),
    ),
    pager,
  );
}

/**
 * @param {GroupEvent[]} events
 * @param {number} nowMs
 * @param {string | null} range
 */
function period(events, nowMs, range) {
  if (range === "minutes") return [nowMs - 300_000, nowMs];
  if (range === "hour") return [nowMs - 3_600_000, nowMs];
  const wanted = range === "all" ? events : events.slice(-LATEST_EVENTS);
  const firstMs = wanted[0]?.at_ms ?? nowMs;
  const lastMs = Math.max(firstMs, ...wanted.map(endMs));
  // A long calm since would squeeze the latest events into a corner.
  const calmMs = range === "all" ? Infinity : Math.max(lastMs - firstMs, SHORTEST_CALM_MS);
  const untilMs = Math.min(lastMs + calmMs, nowMs);
  return [untilMs - Math.max((untilMs - firstMs) * 1.03, SHORTEST_SPAN_MS), untilMs];
}

/** @param {GroupEvent} event */
function endMs(event) {
  return event.at_ms + (event.kind === "rebalance" ? (event.duration_ms ?? Infinity) : 0);
}

/**
 * The lanes that the filter finds. If they take more than a page, the most eventful come first.
 * @param {number} startMs
 * @param {Roster} roster
 * @param {Map<Lane, View[]>} marks
 * @param {Route} route
 */
function lanesSince(startMs, roster, marks, route) {
  const recent = roster.lanes.filter((lane) => end(lane) >= startMs || marks.has(lane));
  const found = recent.filter((lane) => isNamed(lane.identity, route));
  // The filter may name a topic, and no member.
  const lanes = found.length ? found : recent;
  if (lanes.length <= LANES_PER_PAGE) return lanes;
  return lanes.sort((a, b) => (marks.get(b)?.length ?? 0) - (marks.get(a)?.length ?? 0));
}

/**
 * @param {GroupEvent[]} events
 * @param {Roster} roster
 * @param {Place} place
 */
function marksByLane(events, roster, place) {
  /** @type {Map<Lane, View[]>} */
  const marks = new Map();
  /** @type {(member: Identity | null, kind: string, title: string, where: Props) => void} */
  const mark = (member, kind, title, where) => {
    const lane = roster.lane(member?.member_id);
    if (lane) marks.set(lane, [...(marks.get(lane) ?? []), h("i", { class: kind, title, ...where })]);
  };
  for (const event of events) {
    if (event.kind === "rebalance") {
      let atMs = event.at_ms;
      for (const { name, duration_ms, held_up_by } of event.phases) {
        // Some member always comes last, which matters only in a phase that took a while.
        const member = duration_ms >= (event.duration_ms ?? 0) * NOTABLE_SHARE ? held_up_by : null;
        mark(member, "wait", `Held up ${name} for ${format.duration(duration_ms)}`, place(atMs, atMs + duration_ms));
        atMs += duration_ms;
      }
      for (const { member, cause, at_ms } of [event, ...event.further_causes]) {
        mark(member, "cause", format.words(cause), place(at_ms));
      }
    } else if ("member" in event) {
      mark(event.member, isTrouble(event) ? "trouble" : "cause", format.words(event.kind), place(event.at_ms));
    }
  }
  return marks;
}

/** @param {KeyboardEvent} event */
function step(event) {
  if (!(event.key in STEPS)) return;
  event.preventDefault();
  const pins = [.../** @type {HTMLElement} */ (event.currentTarget).querySelectorAll("button")];
  const index = pins.findIndex((pin) => pin === event.target) + STEPS[event.key];
  pins[Math.min(Math.max(index, 0), pins.length - 1)].focus();
}
