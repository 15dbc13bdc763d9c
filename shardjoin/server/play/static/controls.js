// The toolbar, the banner that tells of a problem, and the dialog for signing in.

import { signIn } from "./cluster.js";
import { byId, element, replace } from "./dom.js";
import { choose, start, stop } from "./runs.js";
import { isWriting, state, update, watch } from "./state.js";

const MODES = {
  auto: "One node's answer, moving only the rows that must move.",
  local: "Each shard joins its own rows. Matches elsewhere are lost.",
  global: "The right side is read once and sent to every shard.",
  allow: "Every shard reads the whole right side.",
  deny: "Refuses a Distributed table under a JOIN or IN.",
};
const TICK_MS = 100;

export function drawControls() {
  // The second click of a double one would store the rows again, or stop what the first began.
  const onClick = (id, action) => byId(id).addEventListener("click", ({ detail }) => detail > 1 || action());
  onClick("run", () => start("run"));
  onClick("compare", () => start("compare"));
  onClick("stop", stop);
  byId("release").addEventListener("change", ({ target }) => choose({ release: target.value }));
  replace(byId("modes"), Object.keys(MODES).map(modeSwitch));

  watch(({ mode }) => [mode], drawMode);
  watch(({ cluster, release }) => [cluster?.releases.join(), release], drawReleases);
  watch(
    ({ database }) => [database],
    (database) => replace(byId("database"), database || "…"),
  );
  watch(({ running }) => [running], drawProgress);
  watch(({ problem }) => [problem], drawProblem);
  drawLogin();
}

function modeSwitch(mode) {
  const input = element("input", {
    type: "radio",
    name: "mode",
    value: mode,
    change: () => choose({ mode }),
  });
  return element("label", { title: MODES[mode] }, input, mode);
}

function drawMode(mode) {
  for (const input of byId("modes").elements) input.checked = input.value === mode;
  replace(byId("mode-hint"), MODES[mode]);
}

function drawReleases(_, release) {
  const releases = new Set([...(state.cluster?.releases ?? []), release]);
  replace(
    byId("release"),
    [...releases].map((each) => element("option", { selected: each === release }, each)),
  );
  byId("release").disabled = releases.size < 2;
}

let ticker;

function drawProgress(running) {
  document.querySelector("main").ariaBusy = String(!!running);
  byId("run").disabled = byId("compare").disabled = isWriting(state);
  byId("stop").disabled = !running || !!running.isStopping;
  byId("timer").hidden = !running;
  byId("mode-hint").hidden = !!running;
  clearInterval(ticker);
  if (!running) return;
  const { kind, statements = [], at, isStopping, startedAt } = running;
  const verb = isStopping ? "Stopping" : kind === "run" ? "Running" : "Comparing";
  const place = kind === "run" && statements.length > 1 ? ` statement ${at + 1} of ${statements.length}` : "";
  const tick = () =>
    replace(byId("timer"), `${verb}${place}… ${((performance.now() - startedAt) / 1000).toFixed(1)} s`);
  tick();
  ticker = setInterval(tick, TICK_MS);
}

function drawProblem(problem) {
  const button = element(
    "button",
    { class: "primary", click: () => update({ login: { message: "" } }) },
    "Sign in",
  );
  byId("problem").hidden = !problem;
  replace(byId("problem"), problem && [problem.text, problem.needsLogin ? button : " Trying again…"]);
}

function drawLogin() {
  const dialog = byId("login");
  dialog.querySelector("form").addEventListener("submit", (event) => {
    event.preventDefault();
    signIn(byId("user").value, byId("password").value);
  });
  byId("account").addEventListener("click", () => update({ login: { message: "" } }));
  watch(
    ({ cluster }) => [cluster?.user],
    (user) => {
      byId("signed").hidden = !user;
      replace(byId("account"), user);
    },
  );
  byId("dismiss").addEventListener("click", () => dialog.close());
  dialog.addEventListener("close", () => dialog.open || update({ login: null }));
  watch(
    ({ login }) => [login],
    (login) => {
      byId("password").value = "";
      replace(byId("login-message"), login?.message);
      if (!login) dialog.close();
      else if (!dialog.open) dialog.showModal();
    },
  );
}
