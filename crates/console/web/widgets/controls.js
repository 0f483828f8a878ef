// Controls that keep their state in the address.

import { h } from "../lib/dom.js";
import { number } from "../lib/format.js";

/** @import { Route } from "../lib/route.js" */

/**
 * @param {Route} route
 * @param {string} label
 * @param {string[]} pagers Those that go back to their first page.
 */
export function search(route, label, pagers) {
  const restarted = Object.fromEntries(pagers.map((pager) => [pager, 0]));
  const input = h("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    "aria-keyshortcuts": "/",
    spellcheck: false,
    value: route.get("search"),
    oninput: (event) => route.choose({ search: event.target.value, ...restarted }),
  });
  return h("label.search", { key: "search" }, input, h("kbd", { "aria-hidden": true }, "/"));
}

/**
 * @param {Route} route
 * @param {string} choice
 * @param {[value: string | null, label: string][]} options
 */
export function switcher(route, choice, options) {
  const buttons = options.map(([value, label]) =>
    h(
      "button",
      { "aria-pressed": route.get(choice) === value, onclick: () => route.choose({ [choice]: value }) },
      label,
    ),
  );
  return h("div.switcher", { role: "group", "aria-label": choice }, buttons);
}

/**
 * @param {Route} route
 * @param {string} choice Holds the offset.
 * @param {number} size
 * @param {number} total
 * @param {number} [offset]
 */
export function pager(route, choice, size, total, offset = route.count(choice)) {
  if (offset === 0 && total <= size) return null;
  const last = lastOffset(size, total);
  /** @type {(label: string, to: number) => import("../lib/dom.js").View} */
  const button = (label, to) =>
    // Not `disabled`, which would drop the keyboard's focus on the last page.
    h("button", { "aria-disabled": to === offset, onclick: () => route.choose({ [choice]: to }) }, label);
  const shown = offset < total ? `${number(offset + 1)}–${number(Math.min(offset + size, total))}` : "None";
  return h(
    "div.pager",
    { key: choice },
    h("span", {}, `${shown} of ${number(total)}`),
    button("Previous", Math.min(Math.max(offset - size, 0), last)),
    button("Next", Math.min(offset + size, last)),
  );
}

/**
 * One page of a list that is all here, and its pager.
 * @template T
 * @param {Route} route
 * @param {string} choice
 * @param {number} size
 * @param {T[]} items
 */
export function paged(route, choice, size, items) {
  const offset = Math.min(route.count(choice), lastOffset(size, items.length));
  return { items: items.slice(offset, offset + size), pager: pager(route, choice, size, items.length, offset) };
}

/**
 * @param {number} size
 * @param {number} total
 */
function lastOffset(size, total) {
  return Math.max(Math.ceil(total / size) - 1, 0) * size;
}
