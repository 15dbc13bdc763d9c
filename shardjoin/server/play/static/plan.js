// The plan as a tree in which rows flow upwards. Exchanges stand out, with what they carried.
//
// Two branches stand side by side. More would not fit, so they hang from a rail, one below another.

import { byId, element, fill, hint } from "./dom.js";
import { selectedOutcome, watch } from "./state.js";
import { count, size, sum } from "./wording.js";

const MOST_ABREAST = 2;
const SWAPPED = "; sides swapped";

const total = (step, field) => sum((step.Shards ?? []).map((shard) => shard[field]));
const inputsOf = (step) => step.Plans ?? [];

export function stepsOf(step, found = []) {
  for (const input of inputsOf(step)) stepsOf(input, found);
  found.push(step);
  return found;
}

// Shards report what they did when they finish.
export const isMeasured = ({ error, isCut }) => !error && !isCut;

// The description, less the shards of a read and the algorithm of a join.
export function subject(step) {
  const description = step.Description ?? "";
  if (step["Node Type"].startsWith("ReadFrom"))
    return description.replace(/(^| )on .*?: /, (_, space) => (space ? ": " : ""));
  return description.replace(/; algorithm.*/, "").replace(SWAPPED, "");
}

export function drawPlan() {
  watch(
    (now) => [selectedOutcome(now)],
    (outcome) => {
      const { plan, route } = outcome ?? {};
      byId("panels").classList.toggle("alone", !!route && !plan);
      if (!plan) return fill("plan", hint("The steps of a query, and the rows that pass between shards."));
      const moved = sum(stepsOf(plan).map((step) => total(step, "Bytes Moved")));
      const hasFigures = isMeasured(outcome);
      fill(
        "plan",
        branch(plan, hasFigures).node,
        hasFigures ? `${size(moved)} between shards` : "not run to its end",
      );
    },
  );
}

// A chain of steps, and below it the branches that meet in the last.
function branch(top, hasFigures) {
  const chain = [top];
  while (inputsOf(chain.at(-1)).length === 1) chain.push(inputsOf(chain.at(-1))[0]);
  const inputs = inputsOf(chain.at(-1)).map((input) => branch(input, hasFigures));
  const leaves = sum(inputs.map((input) => input.leaves)) || 1;
  const fork = element(
    "div",
    { class: leaves > MOST_ABREAST ? "rail" : "abreast" },
    inputs.map((input) => input.node),
  );
  return {
    leaves,
    node: element(
      "div",
      { class: "branch" },
      chain.map((step) => box(step, hasFigures)),
      inputs.length > 0 && fork,
    ),
  };
}

function box(step, hasFigures) {
  const type = step["Node Type"];
  const rows = hasFigures && step.Shards && count(total(step, "Rows"), "row");
  const bytes = hasFigures ? total(step, "Bytes Moved") : 0;
  const part = (style, text) => text && element("div", { class: style }, text);
  const isSwapped = type === "Join" && step.Description.includes(SWAPPED);
  const title = [type, step.Description, step.Reason].filter(Boolean).join("\n");
  if (type === "Exchange") {
    const head = [
      part("name", `Exchange: ${subject(step).split(/[ :]/)[0]}`),
      part("carried", rows && `${rows} · ${size(bytes)}`),
    ];
    return element(
      "div",
      { class: `step exchange${bytes ? " costly" : ""}`, title },
      part("head", head),
      part("why", step.Reason ?? subject(step)),
    );
  }
  return element(
    "div",
    { class: "step", title },
    part("head", [part("name", type.replace(/^ReadFrom.*Tree/, "Read")), part("figures", rows)]),
    type !== "Expression" && part("detail", subject(step)),
    isSwapped && part("why", "sides swapped, to hold the smaller in memory"),
    part("why", isSwapped ? step.Reason?.replace(/^as written: /, "") : step.Reason),
  );
}
