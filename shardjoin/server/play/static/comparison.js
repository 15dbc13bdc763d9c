// One query under all five modes, and the rows by which each answer differs from that of auto.

import { byId, element, fill, hint } from "./dom.js";
import { watch } from "./state.js";
import { table } from "./table.js";
import { findingNotice, incomplete } from "./verdict.js";
import { count, duration, size } from "./wording.js";

const REFUSED = 288;
const SORTS = {
  lost: ["loses", "Lost"],
  repeated: ["repeats", "Repeated"],
  foreign: ["makes up", "Not in auto's answer"],
};

export function drawComparison() {
  watch(
    ({ shown }) => [shown],
    (shown) => {
      const comparison = shown?.comparison;
      byId("comparison").hidden = !comparison;
      byId("panels").hidden = !!comparison;
      if (!comparison) return fill("comparison", null);
      const only = shown.statements.length > 1 ? " · only the last statement was run" : "";
      fill("comparison", overview(comparison), `one run of each, on ${comparison.release}${only}`);
    },
  );
}

function overview({ modes, columns }) {
  const headings = { Mode: "text", Answer: "text", Rows: "number", Time: "number", Moved: "number" };
  const head = Object.entries(headings).map(([name, align]) => element("th", { class: align }, name));
  return element(
    "table",
    { class: "modes" },
    element("thead", {}, element("tr", {}, head)),
    modes.map((each) => section(each, columns, modes[0])),
  );
}

function section(outcome, columns, exact) {
  const { mode, error, rowCount, isCut, seconds, bytesMoved, findings, difference, skipped, route } = outcome;
  const [level, words] = judgement(outcome, exact);
  const figures = [
    `${isCut ? "over " : ""}${rowCount?.toLocaleString("en")}`,
    duration(seconds),
    bytesMoved === null || isCut ? "not known" : size(bytesMoved),
  ];
  const faults = findings.filter((finding) => finding.level !== "advice");
  const isUnexplained = differs(difference) && !faults.length;
  const details = [
    error && element("pre", { class: "error" }, error.text),
    incomplete(skipped),
    route && hint(`Route: ${route.name}; ${route.reason}.`),
    !error && faults.map((finding) => findingNotice(finding)),
    isUnexplained &&
      hint(
        "check finds no fault. The query may have several right answers, as with rand(), any() or a LIMIT with no ORDER BY, or the tables changed between the runs.",
      ),
    differs(difference) &&
      element(
        "div",
        { class: "samples" },
        Object.keys(SORTS).map((sort) => sample(sort, difference[sort], columns)),
      ),
  ]
    .flat()
    .filter(Boolean);
  return element(
    "tbody",
    { "data-mode": mode },
    element(
      "tr",
      {},
      element("th", {}, mode),
      element("td", {}, element("span", { class: `tag ${level}` }, words)),
      figures.map((text) => element("td", { class: "number" }, error ? "" : text)),
    ),
    details.length > 0 &&
      element("tr", { class: "details" }, element("td"), element("td", { colspan: 4 }, details)),
  );
}

const differs = (difference) =>
  !!difference && (difference.totalsDiffer || Object.keys(SORTS).some((sort) => difference[sort].count));

function judgement(outcome, exact) {
  const { error, skipped, difference, findings, route } = outcome;
  if (error) return error.code === REFUSED ? ["advice", "refused"] : ["wrong", "failed"];
  if (skipped.length) return ["wrong", "incomplete"];
  if (outcome === exact) return route?.isUnchecked ? ["unproved", "unchecked"] : ["safe", "the reference"];
  if (!difference)
    return [
      "unproved",
      exact.error || exact.skipped.length ? "not compared: auto has no whole answer" : "too large to compare",
    ];
  if (!differs(difference)) {
    return findings.some(({ level }) => level !== "advice")
      ? ["unproved", "the same on these rows, but not proved"]
      : ["safe", "the same rows"];
  }
  const said = Object.entries(SORTS)
    .filter(([sort]) => difference[sort].count)
    .map(([sort, [verb]]) => `${verb} ${count(difference[sort].count, "row")}`);
  return ["wrong", [...said, ...(difference.totalsDiffer ? ["other totals"] : [])].join(", ")];
}

function sample(sort, { count: all, rows, times }, columns) {
  if (!all) return null;
  const isAll = times.reduce((left, each) => left - each, all) === 0 && rows.length === times.length;
  const hasCopies = times.some((each) => each > 1);
  const shown = hasCopies
    ? table(
        [...columns, { name: "copies", isNumber: true }],
        rows.map((row, n) => [...row, String(times[n])]),
      )
    : table(columns, rows);
  const caption = element(
    "figcaption",
    {},
    element("b", {}, SORTS[sort][1]),
    ` ${count(all, "row")}${isAll ? "" : ", among them"}`,
  );
  return element("figure", { class: sort }, caption, shown);
}
