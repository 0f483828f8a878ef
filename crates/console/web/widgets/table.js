import { h } from "../lib/dom.js";

/** @import { Content, Props } from "../lib/dom.js" */

/**
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row) => string | number} key
 * @param {[title: string, cell: (row: Row) => Content, classes?: string][]} columns
 * @param {Props} [props]
 */
export function table(rows, key, columns, props = {}) {
  const titles = columns.map(([title, , classes]) => h("th", { scope: "col", class: classes }, title));
  const lines = rows.map((row) =>
    h(
      "tr",
      { key: key(row) },
      columns.map(([, cell, classes]) => h("td", { class: classes }, cell(row))),
    ),
  );
  return h("div.table", props, h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, lines)));
}
