// What must be known before an answer is believed: missing shards, `check`'s findings, the route.

import { element, notice } from "./dom.js";
import { reveal } from "./editor.js";
import { start } from "./runs.js";
import { state } from "./state.js";
import { inScript } from "./wording.js";

const TITLES = {
  refused: "ClickHouse refuses this:",
  "may-lose-rows": "May lose rows:",
  "repeats-rows": "Repeats rows:",
  "unmerged-rows": "Leaves rows unmerged:",
  "misplaces-rows": "Misplaces rows:",
  unchecked: "Not checked:",
  "reads-every-shard": "Moves more than it must:",
  "could-be-local": "Could be local:",
  "assumes-copies": "Not proved:",
};

const sentence = (text) => text.replace(/\.?$/, ".");

export function findingNotice({ kind, level, reason, remedy }, ...actions) {
  const fix = element("span", { class: "remedy" }, `Fix: ${sentence(remedy)} `, actions);
  return notice(level, TITLES[kind] ?? kind, sentence(reason), fix);
}

export const incomplete = (skipped) =>
  skipped?.length > 0 &&
  notice("wrong", "This answer is incomplete.", `No rows came from ${skipped.join(" or ")}.`);

export function verdict(outcome, statement, text) {
  const { findings = [], route, skipped, isProved, error, mode, mayBeIncomplete } = outcome;
  const link = (label, action) =>
    element("button", { class: "link", click: () => state.text === text && action() }, label);
  const found = (finding) => {
    if (error && finding.kind === "unchecked") return null; // the error says why
    if (!error && finding.kind === "refused") {
      return notice(
        "unproved",
        "Not checked:",
        `the server ran it, though check expects a refusal: ${sentence(finding.reason)}`,
      );
    }
    const place = inScript(statement, finding.line, finding.column);
    const mayCompare =
      finding.level === "wrong" && !error && statement.isQuery && statement === state.shown.statements.at(-1);
    return findingNotice(
      finding,
      link(`Line ${place.line}`, () => reveal(place)),
      mayCompare && link("Show the difference", () => start("compare")),
    );
  };
  const proof =
    mode === "auto"
      ? "No JOIN or IN loses or repeats a row under auto."
      : `check proves that no JOIN or IN here loses or repeats a row under ${mode}.`;
  return [
    incomplete(skipped),
    mayBeIncomplete &&
      statement.isQuery &&
      !error &&
      notice(
        "unproved",
        "May be incomplete:",
        "under skip_unavailable_shards, ClickHouse does not say if it left a shard out.",
      ),
    findings.map(found),
    isProved && !error && !skipped.length && !mayBeIncomplete && notice("safe", "Safe.", proof),
    route &&
      notice(
        route.isUnchecked ? "unproved route" : "advice route",
        `Route: ${route.name};`,
        sentence(route.reason),
      ),
  ];
}
