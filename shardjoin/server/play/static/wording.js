// Numbers and outcomes in words.

import { CANCELLED, UNREACHABLE } from "./client.js";

export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log10(bytes || 1) / 3));
  return `${(bytes / 1000 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export const duration = (seconds) =>
  seconds < 1 ? `${Math.round(seconds * 1000)} ms` : `${seconds.toFixed(2)} s`;

export const firstLine = (sql) => sql.slice(0, 400).trim().replace(/\s+/g, " ");

export function outcomeOf({ error, rowCount, rowsWritten, isCut, skipped }) {
  if (error?.code === CANCELLED) return "Stopped";
  if (error?.code === UNREACHABLE) return "No reply";
  if (error) return `Failed with code ${error.code}`;
  if (rowCount === null) return rowsWritten ? `Stored ${count(rowsWritten, "row")}` : "Done";
  return `${isCut ? "Over " : ""}${count(rowCount, "row")}${skipped.length ? ", incomplete" : ""}`;
}

export function summaryOf({ statements, outcomes, comparison, error }) {
  if (comparison) return "Modes compared";
  if (error || !outcomes.length) return error ? outcomeOf({ error }) : "Nothing to run";
  const last = outcomes.at(-1);
  const place = statements.length > 1 && `statement ${outcomes.length} of ${statements.length}`;
  return [outcomeOf(last), place || (statements[0].isQuery && last.mode)].filter(Boolean).join(" · ");
}

export const writesOf = ({ statements, outcomes }) =>
  outcomes.flatMap((outcome, n) =>
    statements[n].isQuery ? [] : [`line ${statements[n].line}: ${outcomeOf(outcome)}`],
  );

// A place in a statement, moved to the whole script. Lines and columns count from 1.
export function inScript(statement, line, column) {
  return { line: statement.line + line - 1, column: column + (line === 1 ? statement.column - 1 : 0) };
}

const PLACE = /\(line (\d+), column (\d+)\)(?=\. \(\w+\)$)/;

export function placed({ text }, statement = { line: 1, column: 1 }) {
  const found = text.match(PLACE);
  if (!found) return { text };
  const place = inScript(statement, Number(found[1]), Number(found[2]));
  return { text: text.replace(PLACE, `(line ${place.line}, column ${place.column})`), place };
}

// That of the statement on show, or of the run as a whole.
export function errorOf(shown, selected) {
  if (shown?.error) return placed(shown.error, shown.statements.at(-1));
  const error = shown?.outcomes[selected]?.error;
  return error && placed(error, shown.statements[selected]);
}
