// Rows as a table. A cell is text, null, or the start and size of a long value.

import { element } from "./dom.js";
import { size } from "./wording.js";

export function table(columns, rows, totals) {
  const align = columns.map(({ isNumber }) => (isNumber ? "number" : "text"));
  const heading = ({ name, type }, n) => element("th", { class: align[n] }, name, element("small", {}, type));
  const cell = (value, n) => {
    if (value === null) return element("td", { class: `${align[n]} null` }, "NULL");
    if (typeof value === "string") return element("td", { class: align[n] }, value);
    return element(
      "td",
      { class: "long" },
      value.start,
      element("small", {}, `… ${size(value.bytes)} in all`),
    );
  };
  const row = (cells) => element("tr", {}, cells.map(cell));
  return element(
    "table",
    { class: "rows" },
    element("thead", {}, element("tr", {}, columns.map(heading))),
    element("tbody", {}, rows.map(row)),
    totals && element("tfoot", { title: "Totals" }, row(totals)),
  );
}
