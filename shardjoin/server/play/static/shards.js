// Rows per shard as bars: those that each table stores, and those that a query read and joined.

import { count, element, fill, hint, sum } from "./dom.js";
import { subject } from "./plan.js";

function bars(shards, rows, most = Math.max(...rows)) {
  const line = (shard, n) => {
    const bar = element("span", { class: `bar shard${n % 4}` });
    bar.style.width = `${(100 * rows[n]) / (most || 1)}%`;
    return [
      element("span", { class: "shard", title: shard }, shard),
      element("span", { class: "track" }, bar),
      element("span", { class: "rows" }, rows[n].toLocaleString("en")),
    ];
  };
  return element("div", { class: "bars" }, shards.map(line));
}

export function showTables({ tables, shards }) {
  const column = ([name, type]) => element("li", {}, name, element("small", {}, type));
  const entry = ({ name, engine, key, columns, rows }) =>
    element(
      "article",
      {},
      element(
        "details",
        {},
        element("summary", {}, element("code", {}, name), element("small", {}, key ? `sharded by ${key}` : engine)),
        element("ul", {}, columns.map(column)),
      ),
      sum(rows) > 0 && bars(shards, rows),
    );
  fill("tables", tables.length ? tables.map(entry) : hint(`None yet, on ${count(shards.length, "shard")}.`));
}

export function showShards(root, shards) {
  const steps = [...walk(root)].filter((step) => /^(Join|ReadFrom)/.test(step["Node Type"]));
  const rowsOf = (step) => shards.map((name) => step.Shards?.find(({ Shard }) => Shard === name)?.Rows ?? 0);
  const busy = steps.filter((step) => sum(rowsOf(step)) > 0);
  const most = Math.max(...busy.flatMap(rowsOf));
  const entry = (step) => {
    const title = step["Node Type"] === "Join" ? "Joined" : "Read";
    const caption = element("figcaption", { title: step.Description }, element("b", {}, title), ` ${subject(step)}`);
    return element("figure", {}, caption, bars(shards, rowsOf(step), most));
  };
  const why = root.Shards ? "No shard read a row." : "Known only for a query that ran to its end.";
  fill("shards", busy.length ? busy.map(entry) : hint(why));
}

function* walk(step) {
  for (const input of step.Plans ?? []) yield* walk(input);
  yield step;
}
