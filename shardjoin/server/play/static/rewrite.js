// The query beside its rewrite. A number ties each Distributed table to the reason for its fate.

import { count, element, fill, hint } from "./dom.js";
import { coloured } from "./editor.js";

export function showRewrite({ pieces, decisions }) {
  const badge = (n) =>
    element("span", { class: `badge ${decisions[n].action}`, "data-number": n + 1, title: decisions[n].reason });
  const side = (title, key, tag) => {
    const parts = pieces.map((piece) => {
      if ("decision" in piece) return badge(piece.decision);
      return piece.changed ? piece[key] && element(tag, {}, piece[key]) : coloured(piece[key]);
    });
    return element("figure", {}, element("figcaption", {}, title), element("pre", { class: key }, parts));
  };
  const reason = ({ table, alias, action, reason }, n) =>
    element(
      "li",
      {},
      badge(n),
      element("code", {}, alias ? `${table} ${alias}` : table),
      element("span", { class: `action ${action}` }, action),
      element("span", { class: "reason" }, reason),
    );
  const changes = pieces.filter((piece) => piece.changed && piece.before !== piece.after).length;
  fill(
    "rewrite",
    [
      element("div", { class: "sides" }, side("As written", "before", "del"), side("As ClickHouse SQL", "after", "ins")),
      decisions.length
        ? element("ol", {}, decisions.map(reason))
        : hint("No Distributed table stands under an IN or on the right of a JOIN."),
    ],
    changes ? count(changes, "change") : "no change",
  );
}
