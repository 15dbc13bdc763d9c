// Rows per shard as bars.

import { element, fill, hint } from "./dom.js";
import { isMeasured, stepsOf, subject } from "./plan.js";
import { selectedOutcome, watch } from "./state.js";
import { sum } from "./wording.js";

export function bars(shards, rows, most = Math.max(...rows)) {
  const line = (shard, n) => {
    const bar = element("span", { class: `bar shard${n % 4}` });
    bar.style.width = `${(100 * rows[n]) / (most || 1)}%`;
    return [
      element("span", { class: "shard", title: shard }, shard),
      element("span", { class: "track" }, bar),
      element("span", { class: "count" }, rows[n].toLocaleString("en")),
    ];
  };
  return element("div", { class: "bars" }, shards.map(line));
}

export function drawShards() {
  watch(
    (now) => [selectedOutcome(now)],
    (outcome) => {
      if (!outcome?.plan) fill("shards", hint("How a query's work falls on the shards."));
      else if (isMeasured(outcome)) show(outcome.plan);
      else fill("shards", hint("Known only for a query that ran to its end."));
    },
  );
}

function show(plan) {
  const steps = stepsOf(plan).filter((step) => /^(Join|ReadFrom)/.test(step["Node Type"]));
  const shards = [...new Set(steps.flatMap((step) => (step.Shards ?? []).map(({ Shard }) => Shard)))];
  const rowsOf = (step) => shards.map((name) => step.Shards?.find(({ Shard }) => Shard === name)?.Rows ?? 0);
  const busy = steps.filter((step) => sum(rowsOf(step)) > 0);
  const most = Math.max(...busy.flatMap(rowsOf));
  const entry = (step) => {
    const title = step["Node Type"] === "Join" ? "Joined" : "Read";
    const caption = element(
      "figcaption",
      { title: step.Description },
      element("b", {}, title),
      ` ${subject(step)}`,
    );
    return element("figure", {}, caption, bars(shards, rowsOf(step), most));
  };
  fill("shards", busy.length ? busy.map(entry) : hint("No shard read a row."));
}
