// Runs the editor's statements in turn, and shows the last with its rewrite and its plan.

import { execute, view } from "./client.js";
import { element, fill, hint } from "./dom.js";
import { Editor } from "./editor.js";
import { showPlan } from "./plan.js";
import { showError, showResult } from "./result.js";
import { showRewrite } from "./rewrite.js";
import { showShards, showTables } from "./shards.js";

const MODES = {
  auto: "One node's answer, moving only the rows that must move.",
  local: "Each shard joins its own rows. Matches elsewhere are lost.",
  global: "The right side is read once and sent to every shard.",
  allow: "Every shard reads the whole right side.",
  deny: "Refuses a Distributed table under a JOIN or IN.",
};
const PANELS = {
  rewrite: "What the mode makes of a query, and why.",
  result: "Run a statement with Ctrl+Enter.",
  plan: "The steps of a query, and the rows that pass between shards.",
  shards: "How a query's work falls on the shards.",
};
const PLACE = /\(line (\d+), column (\d+)\)(?=\. \(\w+\)$)/;

const byId = (id) => document.getElementById(id);
const editor = new Editor(run);
let mode = "auto";
let shards = [];
let running = null; // the AbortController of the run under way
let repeatable = null; // the last text run, if running it again would change nothing

async function run() {
  running?.abort();
  const controller = (running = new AbortController());
  const request = { settings: { distributed_product_mode: mode }, signal: controller.signal, askPassword };
  repeatable = null;
  setBusy(true);
  try {
    await runScript(editor.text, request);
  } catch (error) {
    if (running === controller) showError(request.signal.aborted ? "Stopped." : error.message);
  }
  if (running !== controller) return;
  if (!request.signal.aborted && !repeatable) await refresh().catch(() => {});
  running = null;
  setBusy(false);
}

async function runScript(script, request) {
  const statements = await view("statements", script, request);
  if (statements.every(({ isQuery }) => isQuery)) repeatable = script;
  const last = statements.pop();
  for (const statement of statements) await runStatement(statement, request);
  if (!last?.isQuery) return last && showResult(await runStatement(last, request));

  await explain("rewrite", () => view("rewrite", last.sql, request).then(showRewrite));
  const result = await runStatement(last, request);
  showResult(result);
  await explain("plan", async () => {
    const plan = await view(result.isCut ? "plan" : "measured_plan", last.sql, request);
    showPlan(plan);
    showShards(plan, shards);
  });
}

// A panel that fails leaves the result standing.
async function explain(panel, show) {
  try {
    await show();
  } catch (error) {
    if (error.name !== "AbortError") fill(panel, hint(error.message));
  }
}

// The place of a mistake is moved from the statement to the whole script.
async function runStatement({ sql, line, column }, request) {
  try {
    return await execute(sql, request);
  } catch (error) {
    const place = error.message.match(PLACE)?.slice(1).map(Number);
    if (!place) throw error;
    const moved = [line + place[0] - 1, place[1] + (place[0] === 1 ? column - 1 : 0)];
    editor.moveTo(...moved);
    throw new Error(error.message.replace(PLACE, `(line ${moved[0]}, column ${moved[1]})`));
  }
}

// While a run is under way the last one's panels fade. Those that it does not fill are emptied.
function setBusy(isBusy) {
  byId("run").textContent = isBusy ? "Stop" : "Run";
  document.querySelector("main").ariaBusy = String(isBusy);
  for (const [panel, text] of Object.entries(PANELS)) {
    if (isBusy) byId(panel).classList.add("stale");
    else if (byId(panel).classList.contains("stale")) fill(panel, hint(text));
  }
}

// Outside the page's session, which a run may be holding.
async function refresh() {
  const overview = await view("overview", "", { settings: { session_id: "" }, askPassword });
  shards = overview.shards;
  showTables(overview);
  return overview;
}

function askPassword() {
  const dialog = byId("login");
  dialog.returnValue = byId("password").value = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue && byId("password").value), { once: true });
  });
}

function chooseMode(name) {
  mode = name;
  document.querySelector(`#modes [value=${name}]`).checked = true;
  byId("mode-hint").textContent = MODES[name];
}

function modeSwitch(name) {
  const input = element("input", { type: "radio", name: "mode", value: name });
  input.addEventListener("change", () => {
    chooseMode(name);
    if (repeatable === editor.text) run();
  });
  return element("label", { title: MODES[name] }, input, name);
}

function openExample(example) {
  editor.text = example.sql;
  chooseMode(example.mode);
  run();
}

function exampleButton(example) {
  const button = element("button", {}, example.title);
  button.addEventListener("click", () => openExample(example));
  return button;
}

byId("modes").append(...Object.keys(MODES).map(modeSwitch));
byId("run").addEventListener("click", () => (running ? running.abort() : run()));
for (const [panel, text] of Object.entries(PANELS)) fill(panel, hint(text));
chooseMode(mode);
try {
  const { examples, mode: configured } = await refresh();
  chooseMode(configured);
  byId("examples").hidden = !examples.length;
  fill("examples", examples.map(exampleButton));
  if (examples.length) openExample(examples[0]);
} catch (error) {
  showError(error.message);
}
