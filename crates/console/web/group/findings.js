// What is wrong with a group, the evidence, and what to change.

import { h } from "../lib/dom.js";
import { words } from "../lib/format.js";
import { badge, folded } from "../widgets/parts.js";

/** @import { Finding } from "../views.js" */

/** @param {Finding[]} all */
export function findings(all) {
  const content = all.length ? all.map(finding) : h("p.notice.healthy", {}, h("span.dot", {}, "No findings."));
  return h("section.findings", { key: "findings", "aria-label": "Findings" }, content);
}

/** @param {Finding} finding */
function finding({ kind, severity, summary, evidence, advice }) {
  return h(
    "article.finding",
    { key: kind, class: severity },
    h("header", {}, h("h2", {}, summary), badge(`${words(severity)}: ${words(kind).toLowerCase()}`, severity)),
    h("div", {}, h("h3", {}, "Evidence"), folded(evidence)),
    h("div", {}, h("h3", {}, "What to change"), h("p", {}, withCode(advice))),
  );
}

/** @param {string} text It has its commands between backticks. */
function withCode(text) {
  return text.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part));
}
