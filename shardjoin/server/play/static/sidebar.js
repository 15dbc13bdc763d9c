// Examples, tables and the history.

import { bars } from "./shards.js";
import { byId, element, fill, hint } from "./dom.js";
import { replaceText } from "./editor.js";
import { keepHistory } from "./memory.js";
import { start } from "./runs.js";
import { isWriting, state, update, watch } from "./state.js";
import { count, firstLine, sum } from "./wording.js";

const STANDINGS = {
  verified: ["safe", "placement verified"],
  testing: ["advice", "placement being tested"],
  unknown: ["unproved", "placement not verified"],
  misplaced: ["wrong", "rows misplaced"],
};

const unfolded = new Set();

export function drawSidebar() {
  byId("forget").addEventListener("click", () => keepHistory([]));
  watch((now) => [JSON.stringify(now.cluster?.examples), isWriting(now)], drawExamples);
  watch(({ cluster, database, problem }) => [cluster, database, problem], drawTables);
  watch(({ history }) => [history], drawHistory);
}

export function openExample({ sql, mode, release }) {
  replaceText(sql);
  update({ mode, release: release || state.cluster.release });
  start("run");
}

function drawExamples(_, disabled) {
  const examples = state.cluster?.examples ?? [];
  byId("examples").hidden = !examples.length;
  fill(
    "examples",
    examples.map((example) =>
      element("button", { disabled, click: () => openExample(example) }, example.title),
    ),
  );
}

function drawTables(cluster, database, problem) {
  byId("tables").classList.toggle("stale", !!problem);
  if (!cluster) return fill("tables", hint(problem?.needsLogin ? "Sign in to see them." : "Not known yet."));
  const { tables, shards, servers } = cluster;
  const size = shards
    ? count(shards.length, "shard")
    : `${sum(servers)} of ${count(servers.length, "server")} up`;
  fill(
    "tables",
    tables.length ? tables.map((table) => entry(table, shards, database)) : hint("None yet."),
    size,
  );
}

function entry({ database, name, fullName, engine, key, columns, rows = [], placement }, shards, current) {
  const column = ([name, type]) => element("li", {}, name, element("small", {}, type));
  const toggle = ({ target }) => (target.open ? unfolded.add(fullName) : unfolded.delete(fullName));
  const [level, words] = STANDINGS[placement?.standing] ?? [];
  return element(
    "article",
    {},
    element(
      "details",
      { open: unfolded.has(fullName), toggle },
      element(
        "summary",
        {},
        element("code", {}, database === current ? name : fullName),
        element("small", {}, key ? `sharded by ${key}` : engine),
      ),
      element("ul", {}, columns.map(column)),
    ),
    placement && element("span", { class: `tag ${level}`, title: placement.reason }, words),
    sum(rows) > 0 && bars(shards, rows),
  );
}

function drawHistory(history) {
  const item = ({ sql, summary }) =>
    element(
      "button",
      { title: sql.slice(0, 1000), click: () => replaceText(sql) },
      element("code", {}, firstLine(sql)),
      element("small", {}, summary),
    );
  byId("history").hidden = !history.length;
  fill("history", history.map(item));
}
