// One topic: its latest records, its partitions and its configs.

import { Refusal, get, unlessMissing } from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { paged } from "../widgets/controls.js";
import { badge, card, empty, figures, heading, missing, name } from "../widgets/parts.js";
import { table } from "../widgets/table.js";

/** @import { Page, Route } from "../lib/route.js" */
/** @import { Partition, Payload, RecordList, Topic, TopicRecord } from "../views.js" */

const RECORDS = 20;
const PARTITIONS_PER_PAGE = 25;
const HEADERS_SHOWN = 10;

/** @type {Page<{ topic: Topic, records: RecordList | Refusal } | null>} */
export const topicPage = {
  reloadsOn: ["partition"],
  async load(route, signal) {
    const path = `topics/${encodeURIComponent(route.name ?? "")}`;
    /** @type {Topic | null} */
    const topic = await unlessMissing(get(path, {}, signal));
    if (!topic) return null;
    try {
      return {
        topic,
        records: await get(`${path}/records`, { limit: RECORDS, partition: route.get("partition") }, signal),
      };
    } catch (error) {
      // A reader may be allowed to describe a topic, and not to read it.
      if (error instanceof Refusal) return { topic, records: error };
      throw error;
    }
  },
  view(data, route) {
    if (!data) return [heading("topics", name(route.name ?? "")), missing("There is no such topic", "topics")];
    const { topic, records } = data;
    /** @type {(part: (partition: Partition) => number | null) => number} */
    const sum = (part) => topic.partitions.reduce((total, partition) => total + (part(partition) ?? 0), 0);
    const behind = sum((partition) => Number(isBehind(partition)));
    return [
      heading("topics", name(topic.name), topic.is_internal && badge("Internal")),
      figures([
        ["Partitions", format.number(topic.partitions.length)],
        ["Records", format.number(sum((partition) => (partition.end_offset ?? 0) - (partition.start_offset ?? 0)))],
        ["Size", format.bytes(sum((partition) => partition.size_bytes))],
        ["Under-replicated", format.number(behind), behind > 0 && "warning"],
      ]),
      card("Latest records", partitionChoice(topic, route), recordTable(records)),
      partitionCard(topic, route),
      configCard(topic),
    ];
  },
};

/** @param {Partition} partition */
function isBehind({ in_sync, replicas }) {
  return in_sync.length < replicas.length;
}

/**
 * @param {Topic} topic
 * @param {Route} route
 */
function partitionChoice(topic, route) {
  const input = h("input", {
    type: "number",
    min: 0,
    max: topic.partitions.length - 1,
    placeholder: "All",
    value: route.get("partition"),
    oninput: (event) => route.choose({ partition: event.target.value }),
  });
  return h("label.quiet", {}, "Partition ", input);
}

/** @param {RecordList | Refusal} list */
function recordTable(list) {
  if (list instanceof Refusal) return empty("The records cannot be shown", list.message);
  if (!list.records.length) return empty("No records", "They appear here as they are produced.");
  return table(
    list.records,
    (record) => `${record.partition} ${record.offset}`,
    [
      ["Time", (record) => format.time(record.at_ms), "quiet"],
      ["Partition", (record) => record.partition, "number"],
      ["Offset", (record) => format.number(record.offset), "number"],
      ["Key", (record) => payload(record.key), "key"],
      ["Value", (record) => [payload(record.value), headers(record)], "value"],
    ],
    { key: "records", holdsStill: true },
  );
}

/** @param {Payload | null} content */
function payload(content) {
  if (!content?.size_bytes) return h("i.quiet", {}, content ? "(empty)" : "null");
  return [
    h("pre", {}, content.text),
    content.is_cut && h("small", {}, `The start of ${format.bytes(content.size_bytes)}`),
  ];
}

/** @param {TopicRecord} record */
function headers(record) {
  const pairs = record.headers.map(({ key, value }) => `${key}=${value?.text ?? "null"}${value?.is_cut ? "…" : ""}`);
  return pairs.length > 0 && h("small", {}, "Headers: ", name(format.list(pairs, HEADERS_SHOWN)));
}

/**
 * @param {Topic} topic
 * @param {Route} route
 */
function partitionCard(topic, route) {
  const { items, pager } = paged(route, "partitions", PARTITIONS_PER_PAGE, topic.partitions);
  const rows = table(items, (row) => row.partition, [
    ["Partition", (row) => row.partition],
    ["Leader", (row) => row.leader ?? badge("None", "critical")],
    ["Replicas", (row) => row.replicas.join(", ")],
    ["In sync", (row) => (isBehind(row) ? badge(row.in_sync.join(", ") || "None", "warning") : row.in_sync.join(", "))],
    ["Start offset", (row) => format.number(row.start_offset), "number"],
    ["End offset", (row) => format.number(row.end_offset), "number"],
    ["Size", (row) => format.bytes(row.size_bytes), "number"],
  ]);
  return card("Partitions", null, rows, pager);
}

/** @param {Topic} topic */
function configCard(topic) {
  const configs = Object.entries(topic.configs);
  const rows = table(configs, ([key]) => key, [
    ["Config", ([key]) => h("code", {}, key)],
    ["Value", ([, value]) => name(value), "value"],
  ]);
  return card("Configs", null, configs.length ? rows : empty("None of its own", "It follows the broker's settings."));
}
