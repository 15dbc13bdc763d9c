// The outcome of each statement of the run on show, and the answer of one of them.

import { UNREACHABLE } from "./client.js";
import { byId, element, fill, hint, notice, replace } from "./dom.js";
import { selectedOutcome, update, watch } from "./state.js";
import { table } from "./table.js";
import { verdict } from "./verdict.js";
import { count, duration, errorOf, firstLine, outcomeOf, size } from "./wording.js";

export function drawResult() {
  watch(({ shown, selected }) => [shown, selected], drawScript);
  watch(({ shown, selected }) => [shown, selected], drawOutcome);
  watch(
    (now) => [outdated(now)],
    (text) => {
      replace(byId("outdated"), text).hidden = !text;
    },
  );
}

// How the controls now differ from the run on show.
function outdated(now) {
  const { shown, running, text, mode, release } = now;
  if (!shown || running) return "";
  const had = shown.comparison ?? selectedOutcome(now);
  const differs = (had?.mode && had.mode !== mode) || (had?.release && had.release !== release);
  if (differs && (had.modes || had.rowCount !== null)) {
    return `Below is the answer under ${had.mode ?? "each mode"} on ${had.release}. The controls are now at ${mode} on ${release}.`;
  }
  return shown.text === text ? "" : "The SQL has changed since the run below.";
}

function drawScript(shown, selected) {
  const statements = shown?.kind === "run" ? shown.statements : [];
  byId("script").hidden = statements.length < 2;
  const item = ({ sql, line }, n) => {
    const outcome = shown.outcomes[n];
    const isWrong =
      outcome?.error || outcome?.skipped.length || outcome?.findings.some(({ level }) => level === "wrong");
    const warning = isWrong && !outcome.error && !outcome.skipped.length ? ", may be wrong" : "";
    return element(
      "button",
      { disabled: !outcome, "aria-current": String(n === selected), click: () => update({ selected: n }) },
      element("small", {}, `line ${line}`),
      element("code", {}, firstLine(sql)),
      element(
        "span",
        { class: `outcome${isWrong ? " wrong" : ""}` },
        outcome ? outcomeOf(outcome) + warning : "Not run",
      ),
    );
  };
  const done = shown?.outcomes.filter(({ error }) => !error).length;
  fill("script", statements.map(item), `${done} of ${count(statements.length, "statement")} done`);
  const list = byId("script").querySelector(".body");
  const current = list.children[selected];
  if (current) list.scrollTop = current.offsetTop - list.clientHeight / 2;
}

function drawOutcome(shown, selected) {
  const [outcome, statement] = [shown?.outcomes[selected], shown?.statements[selected]];
  const error = errorOf(shown, selected);
  const alert = error && element("pre", { class: "error", role: "alert" }, error.text);
  replace(
    byId("label"),
    outcome?.mode &&
      (statement.isQuery || outcome.rowCount !== null || outcome.findings.length > 0) &&
      label(outcome),
  );
  const earlier =
    shown?.unseenWrites.length > 0 &&
    notice("advice", "The run stopped before this one:", shown.unseenWrites.join("; "));
  replace(
    byId("verdict"),
    earlier,
    alert,
    outcome && [uncertainty(outcome, statement), verdict(outcome, statement, shown.text)],
  );
  if (outcome?.mode) fill("result", contents(outcome), figures(outcome).filter(Boolean).join(" · "));
  else
    fill(
      "result",
      !error && hint(shown ? "There is no statement to run." : "Run a statement with Ctrl+Enter."),
    );
}

function label({ mode, innerModes, release, chosen }) {
  const inner = innerModes.length ? `, ${innerModes.join(" and ")} in a subquery` : "";
  return `${mode}${chosen.mode ? " by SETTINGS" : ""}${inner} · ${release}`;
}

// Our own cluster stores all of an insert or none, and says which. ClickHouse may have stored a part.
function uncertainty({ error, route }, { isQuery }) {
  if (isQuery || !error || !(route || error.code === UNREACHABLE)) return null;
  return notice(
    "unproved",
    "It may have taken effect,",
    "in whole or in part. Look before you run it again.",
  );
}

function contents(outcome) {
  const { error, rowCount, columns, rows, totals, text } = outcome;
  if (error && !rowCount) return null;
  if (columns) return table(columns, rows, totals);
  return text === undefined ? !error && hint(`${outcomeOf(outcome)}.`) : element("pre", {}, text);
}

function figures({ error, rowCount, shownRows, isCut, isTextCut, seconds, rowsRead, bytesMoved, skipped }) {
  const all = `${isCut ? "over " : ""}${count(rowCount ?? 0, "row")}`;
  const rows = shownRows < rowCount || isCut ? `the first ${shownRows?.toLocaleString("en")} of ${all}` : all;
  return [
    (error ? rowCount > 0 : rowCount !== null) && `${rows}${error ? " before it ended" : ""}`,
    isCut && "stopped there",
    isTextCut && "the start of the text",
    duration(seconds),
    rowsRead > 0 && `${count(rowsRead, "row")} read`,
    rowsRead > 0 && !isCut && !error && bytesMoved !== null && `${size(bytesMoved)} moved`,
    skipped.length > 0 && `incomplete: ${count(skipped.length, "shard")} down`,
  ];
}
