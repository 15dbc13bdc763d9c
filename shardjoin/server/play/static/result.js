// A result as a table, or as it came if the statement named a format.

import { MAX_ROWS, TABLE_FORMAT } from "./client.js";
import { count, duration, element, fill, hint, size } from "./dom.js";

const ESCAPES = { b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", 0: "\0" };
const NUMERIC = /^(Nullable\()?(U?Int|Float|Decimal)/;
const NESTED = /^(Array|Tuple)/; // these are literals, with escapes of their own

export function showResult({ text, format, summary, isCut }) {
  if (!format) {
    const written = Number(summary.written_rows);
    fill("result", hint(written ? `Stored ${count(written, "row")}.` : "Done."), costs(summary)[0]);
  } else if (format !== TABLE_FORMAT) {
    fill("result", element("pre", {}, text), isCut ? "the start only" : costs(summary).join(" · "));
  } else {
    const [names, types, ...rows] = text.split("\n").slice(0, -1).map((line) => line.split("\t"));
    const totals = hasTotals(rows, types) ? rows.splice(-2)[1] : null;
    const shown = rows.slice(0, MAX_ROWS);
    const first = `the first ${count(shown.length, "row")}`;
    const note = [isCut || shown.length < rows.length ? first : count(rows.length, "row")];
    fill("result", table(names, types.map(plain), shown, totals), [...note, ...costs(summary)].join(" · "));
  }
}

export function showError(message) {
  fill("result", element("pre", { class: "error", role: "alert" }, message));
}

// Totals follow an empty line, which in a lone column of strings may be a value.
function hasTotals(rows, types) {
  return rows.at(-2)?.join() === "" && (types.length > 1 || !types[0].includes("String"));
}

function costs(summary) {
  if (!summary) return [];
  const skipped = Number(summary.shards_skipped);
  return [
    duration(summary.elapsed_ns / 1e9),
    `${count(Number(summary.read_rows), "row")} read`,
    `${size(Number(summary.bytes_moved))} moved`,
    ...(skipped ? [`incomplete: ${count(skipped, "shard")} down`] : []),
  ];
}

function table(names, types, rows, totals) {
  const align = types.map((type) => (NUMERIC.test(type) ? "number" : "text"));
  const heading = (name, n) =>
    element("th", { class: align[n] }, plain(name), element("small", {}, types[n]));
  const cell = (text, n) =>
    text === "\\N"
      ? element("td", { class: `${align[n]} null` }, "NULL")
      : element("td", { class: align[n] }, NESTED.test(types[n]) ? text : plain(text));
  const row = (cells) => element("tr", {}, cells.map(cell));
  return element(
    "table",
    {},
    element("thead", {}, element("tr", {}, names.map(heading))),
    element("tbody", {}, rows.map(row)),
    totals && element("tfoot", {}, row(totals)),
  );
}

function plain(escaped) {
  return escaped.replace(/\\(.)/g, (_, letter) => ESCAPES[letter] ?? letter);
}
