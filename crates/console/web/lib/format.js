// Numbers, times and names as people read them.

/** @import { Protocol, TopicPartitions } from "../views.js" */

export const UNKNOWN = "–";

/** @type {Record<Protocol, string>} */
export const PROTOCOLS = { classic: "Classic", consumer: "Consumer (KIP-848)", "self-assigned": "Self-assigned" };

const WHOLE = new Intl.NumberFormat("en");
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const ROUNDED = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const CLOCK = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" });
/** @type {[string, number][]} */
const UNITS_MS = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["min", 60_000],
  ["s", 1000],
];
const LISTED = 8;

/** @param {number | null} value */
export function number(value) {
  return value === null ? UNKNOWN : WHOLE.format(value);
}

/**
 * A group's lag, and after it the records in partitions where it has never committed.
 * @param {{ lag: number | null, uncommitted_records: number }} group
 */
export function lag({ lag, uncommitted_records }) {
  return uncommitted_records > 0 ? `${number(lag ?? 0)} + ${number(uncommitted_records)}?` : number(lag);
}

/** @param {number} value */
export function compact(value) {
  return COMPACT.format(value);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number | null} share Rounded down, so that only the whole shows as 100%. */
export function percent(share) {
  return share === null ? UNKNOWN : `${Math.floor(share * 100 + 1e-9)}%`;
}

/** @param {number | null} ms */
export function duration(ms) {
  if (ms === null) return UNKNOWN;
  const [unit, unitMs] = UNITS_MS.find(([, size]) => ms >= size) ?? ["ms", 1];
  return `${ROUNDED.format(Math.round(ms) / unitMs)}\u00a0${unit}`;
}

/** @param {number | null} value */
export function seconds(value) {
  if (value === null) return UNKNOWN;
  return value < 60 ? `${ROUNDED.format(value)}\u00a0s` : duration(value * 1000);
}

/** @param {number} ms */
export function ago(ms) {
  return ms < 2000 ? "just now" : `${duration(ms - (ms % 1000))} ago`;
}

/** @param {number | null} count */
export function bytes(count) {
  if (count === null) return UNKNOWN;
  const power = Math.min(Math.floor(Math.log2(Math.max(count, 1)) / 10), 4);
  return `${ROUNDED.format(count / 1024 ** power)}\u00a0${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} atMs In the reader's time zone, with the day unless that is today. */
export function time(atMs) {
  const date = new Date(atMs);
  // A record's timestamp is any number that its producer chose.
  if (atMs < 0 || Number.isNaN(date.getTime())) return UNKNOWN;
  const today = new Date();
  if (date.toDateString() === today.toDateString()) return CLOCK.format(date);
  const year = date.getFullYear() === today.getFullYear() ? "" : ` ${date.getFullYear()}`;
  return `${DAY.format(date)}${year}, ${CLOCK.format(date)}`;
}

/** @param {string} kind Such as `member-joined`. */
export function words(kind) {
  return kind.charAt(0).toUpperCase() + kind.slice(1).replaceAll("-", " ");
}

/**
 * @param {string[]} items
 * @param {number} [most]
 */
export function list(items, most = LISTED) {
  return items.slice(0, most).join(", ") + (items.length > most ? ` and ${number(items.length - most)} more` : "");
}

/** @param {TopicPartitions[]} topics Gives `orders 0–3, 7; refunds 1`. */
export function partitions(topics) {
  const parts = topics.slice(0, LISTED).map(({ topic, partitions }) => `${topic} ${list(runs(partitions))}`);
  if (topics.length > LISTED) parts.push(`and ${counted(topics.length - LISTED, "more topic")}`);
  return parts.join("; ");
}

/** @param {number[]} numbers */
function runs(numbers) {
  /** @type {[number, number][]} */
  const found = [];
  for (const value of numbers.toSorted((a, b) => a - b)) {
    const last = found.at(-1);
    if (last?.[1] === value - 1) last[1] = value;
    else found.push([value, value]);
  }
  return found.map(([first, last]) => (first === last ? `${first}` : `${first}–${last}`));
}
