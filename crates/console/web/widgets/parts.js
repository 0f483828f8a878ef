// Small pieces that several pages use.

import { h } from "../lib/dom.js";
import { words } from "../lib/format.js";
import { address } from "../lib/route.js";

/** @import { Content } from "../lib/dom.js" */

const UNFOLDED = 2;

/** @param {string} text A name that a client chose: it may be empty, span lines, or run from right to left. */
export function name(text) {
  return text === "" ? h("i.quiet", {}, "(empty)") : h("bdi", {}, text.replaceAll("\n", "\\n").replaceAll("\t", "\\t"));
}

/**
 * @param {string} section
 * @param {string} id
 */
export function link(section, id) {
  return h("a.clipped", { href: address(section, id), title: id }, name(id));
}

/**
 * @param {Content} text
 * @param {string} [tone] A health, or `neutral`.
 */
export function badge(text, tone = "neutral") {
  return h("span.badge", { class: tone }, text);
}

/** @param {string} health */
export function healthBadge(health) {
  return h("span.badge.dot", { class: health }, words(health));
}

/**
 * @param {string | null} section The list that this page is under.
 * @param {Content} title
 * @param {Content[]} beside
 */
export function heading(section, title, ...beside) {
  const up = section !== null && h("a.up", { href: `#/${section}` }, words(section));
  return h("div.heading", { key: "heading" }, up, h("h1", {}, title), beside);
}

/**
 * @param {string} title
 * @param {Content} tools
 * @param {Content[]} content
 */
export function card(title, tools, ...content) {
  const header = h("header", {}, h("h2", {}, title), tools);
  return h("section.card", { key: title, "aria-label": title }, header, content);
}

/** @param {[label: string, value: Content, tone?: string | false][]} entries */
export function figures(entries) {
  const items = entries.map(([label, value, tone]) =>
    h("div", { class: tone }, h("dt", {}, label), h("dd", {}, value)),
  );
  return h("dl.figures", {}, items);
}

/**
 * @param {string} title
 * @param {Content[]} hint
 */
export function empty(title, ...hint) {
  return h("div.empty", { key: "empty" }, h("strong", {}, title), h("p", {}, hint));
}

/**
 * @param {string} title
 * @param {string} section
 */
export function missing(title, section) {
  return h("div.card", {}, empty(title, h("a", { href: `#/${section}` }, `See all ${section}`)));
}

/**
 * @param {number} share From 0 to 1.
 * @param {string} [tone]
 */
export function meter(share, tone) {
  return h("span.meter", { class: tone, "--share": share.toFixed(3) });
}

/**
 * A list whose items after the first few wait behind a summary.
 * @param {Content[]} lines
 */
export function folded(lines) {
  const items = lines.map((line) => h("li", {}, line));
  const rest = items.length > UNFOLDED + 1 ? items.splice(UNFOLDED) : [];
  return [
    items.length > 0 && h("ul", {}, items),
    rest.length > 0 && h("details", {}, h("summary", {}, `${rest.length} more`), h("ul", {}, rest)),
  ];
}
