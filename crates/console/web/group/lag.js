// The group's lag over the last minutes, in records and in seconds.

import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { card, empty } from "../widgets/parts.js";

/** @import { Group } from "../views.js" */
/** @typedef {{ atMs: number, value: number }} Point */

/** @param {Group} group */
export function lagCard({ lag_samples, lag, lag_seconds, seen_at_ms }) {
  const samples = lag_samples.filter((sample) => sample.at_ms < seen_at_ms);
  if (lag !== null) samples.push({ at_ms: seen_at_ms, lag, lag_seconds: lag_seconds ?? 0 });
  if (samples.length < 2) {
    return card("Lag", null, empty("Nothing to chart yet", "Lag is sampled once the group has committed an offset."));
  }
  const records = samples.map((sample) => ({ atMs: sample.at_ms, value: sample.lag }));
  const seconds = samples.map((sample) => ({ atMs: sample.at_ms, value: sample.lag_seconds }));
  const charts = [chart("Records", records, format.compact), chart("Seconds", seconds, format.seconds)];
  return card("Lag", null, h("div.charts", {}, charts));
}

/**
 * @param {string} title
 * @param {Point[]} points At least two, the oldest first.
 * @param {(value: number) => string} label
 */
function chart(title, points, label) {
  const [first, last] = [points[0], points[points.length - 1]];
  const peak = Math.max(...points.map((point) => point.value));
  const top = roundUp(peak);
  const places = points.map(({ atMs, value }) => ({
    x: ((atMs - first.atMs) / (last.atMs - first.atMs)) * 100,
    y: 100 - (value / top) * 100,
  }));
  const line = `M${places.map(({ x, y }) => `${x.toFixed(2)} ${y.toFixed(2)}`).join("L")}`;
  // Each covers the time since the sample before it, and shows its own under the pointer.
  const readouts = points.slice(1).map(({ atMs, value }, index) =>
    h("span.readout", {
      "--from": places[index].x,
      "--to": places[index + 1].x,
      "data-text": `${label(value)} at ${format.time(atMs)}`,
    }),
  );
  return h(
    "figure.chart",
    {},
    h("figcaption", {}, h("h3", {}, title), h("strong", {}, label(last.value)), h("small", {}, `peak ${label(peak)}`)),
    h("div.scale", { "aria-hidden": true }, h("span", {}, label(top)), h("span", {}, "0")),
    h(
      "div.plot",
      { role: "img", "aria-label": `From ${label(first.value)} at ${format.time(first.atMs)} to ${label(last.value)}` },
      h(
        "svg",
        { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
        h("path.area", { d: `${line}V100H0Z` }),
        h("path.line", { d: line }),
      ),
      readouts,
    ),
    h(
      "div.span",
      { "aria-hidden": true },
      h("span", {}, format.time(first.atMs)),
      h("span", {}, format.time(last.atMs)),
    ),
  );
}

/** @param {number} value Gives a round number for the top of a scale, at least 1. */
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return unit * ([1, 1.5, 2, 3, 4, 6, 8].find((step) => step * unit >= value) ?? 10);
}
