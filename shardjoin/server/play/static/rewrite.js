// The query beside its rewrite. A number ties each Distributed table to the reason for its fate,
// and is green only if the join is proved safe.

import { byId, element, fill, hint } from "./dom.js";
import { coloured } from "./editor.js";
import { selectedOutcome, watch } from "./state.js";
import { count } from "./wording.js";

const LEVELS = { safe: "safe", wrong: "not safe", unproved: "not proved" };

export function drawRewrite() {
  watch(
    (now) => [selectedOutcome(now)],
    (outcome) => {
      const { rewrite, noRewrite, route, error } = outcome ?? {};
      byId("rewrite").hidden = !!outcome && !rewrite && (!noRewrite || !!error);
      if (rewrite) show(rewrite, route?.name === "forwarded" && !rewrite.decisions.length);
      else fill("rewrite", hint(noRewrite ?? "What the mode makes of a query, and why."));
    },
  );
}

function show({ pieces, decisions }, isForwarded) {
  const changes = pieces.filter((piece) => piece.changed && piece.before !== piece.after).length;
  if (!changes && !decisions.length)
    return fill(
      "rewrite",
      hint("No Distributed table stands under an IN or on the right of a JOIN."),
      "no change",
    );
  const badge = (n) =>
    element("span", {
      class: `badge ${decisions[n].level}`,
      "data-number": n + 1,
      title: decisions[n].reason,
    });
  const side = (title, key, tag) => {
    const parts = pieces.map((piece) => {
      if ("decision" in piece) return badge(piece.decision);
      return piece.changed ? piece[key] && element(tag, {}, piece[key]) : coloured(piece[key]);
    });
    return element("figure", {}, element("figcaption", {}, title), element("pre", { class: key }, parts));
  };
  const reason = ({ table, alias, action, reason, level }, n) =>
    element(
      "li",
      {},
      badge(n),
      element("code", {}, alias ? `${table} ${alias}` : table),
      element("b", { class: "action" }, action),
      element("span", { class: `tag ${level}` }, LEVELS[level]),
      element("span", { class: "reason" }, reason),
    );
  const sides = [
    side("As written", "before", "del"),
    side(isForwarded ? "As forwarded" : "As ClickHouse SQL", "after", "ins"),
  ];
  fill(
    "rewrite",
    [
      element("div", { class: "sides" }, sides),
      decisions.length > 0 && element("ol", {}, decisions.map(reason)),
    ],
    changes ? count(changes, "change") : "no change",
  );
}
