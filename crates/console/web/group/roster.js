// Who has been in a group, and when. A client that comes back under a new member id keeps its lane and its colour.

import { h } from "../lib/dom.js";
import { name } from "../widgets/parts.js";

/** @import { GroupEvent, Identity } from "../views.js" */
/** @typedef {{ fromMs: number, toMs: number }} Stay Infinite where it began before the history, or has not ended. */
/** @typedef {{ identity: Identity, stays: Stay[], lastSeenMs: number }} Presence */
/** @typedef {{ identity: Identity, stays: Stay[], colour: string }} Lane `identity` is that of its last member. */

const COLOURS = 8;
const ID_SUFFIX_LENGTH = 6;
const BY_NAME = new Intl.Collator("en", { numeric: true });

export class Roster {
  /** @type {Lane[]} In order of name. */
  lanes = [];
  /** @type {Map<string, Lane>} */
  #byMember = new Map();
  /** @type {Set<string>} Names that do not tell one member from another, such as `rdkafka`. */
  #shared = new Set();

  /**
   * @param {Identity[]} members
   * @param {GroupEvent[]} events
   */
  constructor(members, events) {
    const byName = Map.groupBy(presences(members, events), ({ identity }) => title(identity));
    for (const [text, namesakes] of [...byName].sort(([a], [b]) => BY_NAME.compare(a, b))) {
      const before = this.lanes.length;
      this.#place(namesakes);
      if (this.lanes.length > before + 1) this.#shared.add(text);
    }
  }

  /** @param {Presence[]} namesakes */
  #place(namesakes) {
    /** @type {Lane[]} */
    const vacated = [];
    // Two infinite starts give NaN, which counts as equal.
    for (const { identity, stays } of namesakes.sort((a, b) => a.stays[0].fromMs - b.stays[0].fromMs || 0)) {
      const index = vacated.findIndex((lane) => end(lane) <= stays[0].fromMs);
      const [lane] =
        index < 0
          ? [{ identity, stays: [], colour: `var(--member-${this.lanes.length % COLOURS})` }]
          : vacated.splice(index, 1);
      if (index < 0) this.lanes.push(lane);
      Object.assign(lane, { identity, stays: [...lane.stays, ...stays] });
      if (end(lane) < Infinity) vacated.push(lane);
      this.#byMember.set(identity.member_id, lane);
    }
  }

  /** @param {string | undefined} memberId */
  lane(memberId) {
    return this.#byMember.get(memberId ?? "");
  }

  /** @param {Identity | string} member Or its id. */
  name(member) {
    const id = typeof member === "string" ? member : member.member_id;
    const identity = typeof member === "string" ? this.lane(id)?.identity : member;
    if (!identity) return id;
    const text = title(identity);
    return id && this.#shared.has(text) ? `${text} …${id.slice(-ID_SUFFIX_LENGTH)}` : text;
  }

  /** @param {Identity | string} member Its name, with its colour. */
  tag(member) {
    const id = typeof member === "string" ? member : member.member_id;
    return h("span.member", { "--colour": this.lane(id)?.colour, title: id }, name(this.name(member)));
  }
}

/** @param {Identity} identity */
function title({ instance_id, client_id, member_id }) {
  return instance_id || client_id || member_id;
}

/** @param {{ stays: Stay[] }} lane */
export function end({ stays }) {
  return stays[stays.length - 1].toMs;
}

/**
 * @param {Identity[]} members
 * @param {GroupEvent[]} events
 */
function presences(members, events) {
  /** @type {Map<string, Presence>} */
  const found = new Map();
  const unlistedSinceMs = firstUnlistedArrival(events);
  /** @type {(identity: Identity, atMs: number, fromMs?: number) => Presence} */
  const see = (identity, atMs, fromMs = unlistedSinceMs) => {
    const presence = found.get(identity.member_id) ?? {
      identity,
      stays: [{ fromMs, toMs: Infinity }],
      lastSeenMs: atMs,
    };
    found.set(identity.member_id, Object.assign(presence, { lastSeenMs: atMs }));
    return presence;
  };
  /** @type {(identity: Identity, atMs: number) => void} */
  const arrive = (identity, atMs) => {
    const presence = see(identity, atMs, atMs);
    if (end(presence) < Infinity) presence.stays.push({ fromMs: atMs, toMs: Infinity });
  };
  /** @type {(identity: Identity, atMs: number) => void} */
  const depart = (identity, atMs) => {
    const { stays } = see(identity, atMs);
    stays[stays.length - 1].toMs = atMs;
  };
  for (const event of events) {
    if (event.kind === "rebalance") {
      /** @type {(member: Identity) => number} */
      const when = ({ member_id }) =>
        ([event, ...event.further_causes].find((it) => it.member?.member_id === member_id) ?? event).at_ms;
      for (const member of event.joined) arrive(member, when(member));
      for (const member of event.left) depart(member, when(member));
      for (const member of [event.member, ...event.phases.map((phase) => phase.held_up_by)]) {
        if (member) see(member, event.at_ms);
      }
    } else if (event.kind === "eviction") {
      depart(event.member, event.at_ms);
    } else if (event.kind === "member-replaced") {
      depart(event.replaced, event.at_ms);
      arrive(event.member, event.at_ms);
    }
  }
  // An event's lists are cut short, so the present has the last word on who is still here.
  const present = new Set(members.map((member) => member.member_id));
  for (const presence of found.values()) {
    if (!present.has(presence.identity.member_id) && end(presence) === Infinity)
      depart(presence.identity, presence.lastSeenMs);
  }
  for (const member of members) depart(member, Infinity);
  return found.values();
}

/**
 * The earliest that a member can have come whose arrival no event names.
 * @param {GroupEvent[]} events
 */
function firstUnlistedArrival(events) {
  const rebalances = events.filter((event) => event.kind === "rebalance");
  const [first] = rebalances;
  const beginsEmpty = first && first.members + first.left_count === first.joined_count;
  const cut = rebalances.find((event) => event.joined_count > event.joined.length);
  return beginsEmpty && cut ? cut.at_ms : -Infinity;
}
