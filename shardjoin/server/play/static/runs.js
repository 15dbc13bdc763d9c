// Running the editor's text. One run has the session at a time, and the next waits for its reply.

import * as client from "./client.js";
import { refresh } from "./cluster.js";
import { remember } from "./memory.js";
import { isWriting, state, update } from "./state.js";
import { summaryOf, writesOf } from "./wording.js";

const RETRY_MS = 200;
const STOPPED = { code: client.CANCELLED, text: "Stopped." };
const SESSION_LOST =
  "The session has ended, and with it what SET, USE and temporary tables had left. This was not run.";

const pause = () => new Promise((resolve) => setTimeout(resolve, RETRY_MS));
let latest = null;

// `kind` is "run" or "compare". A query under way gives place to it, and a write does not.
export function start(kind) {
  if (isWriting(state) || !state.text.trim()) return;
  const previous = latest;
  latest = new Run(kind);
  previous?.stop();
  latest.begin(previous);
}

export const stop = () => latest?.stop();

// After a change of mode or release, if the editor still holds what was run and that only reads.
export async function choose(changes) {
  update(changes);
  const run = latest;
  if (run?.text !== state.text || (run.kind === "compare" && !changes.release)) return;
  const { statements } = await run.split;
  const isRepeatable = run.kind === "compare" || statements?.every(({ isQuery }) => isQuery);
  if (isRepeatable && run === latest && run.text === state.text) start(run.kind);
}

class Run {
  #name = client.secret();
  #hangUp = new AbortController();
  #isStopped = false;
  #isDone = false;
  #ended;

  constructor(kind) {
    Object.assign(this, { kind, text: state.text, mode: state.mode, release: state.release });
    this.split = client.ask("statements", this.text, { signal: this.#hangUp.signal });
  }

  begin(previous) {
    update({ running: { kind: this.kind, text: this.text, startedAt: performance.now(), at: 0 } });
    this.#ended = this.#perform(previous);
  }

  // The request may not have arrived yet, so the server is told until the reply comes.
  async stop() {
    if (this.#isStopped || this.#isDone) return;
    this.#isStopped = true;
    this.#report({ isStopping: true });
    while (!this.#isDone) {
      if (!(await client.cancel(this.#name))) return this.#hangUp.abort();
      await pause();
    }
  }

  // If a later run takes its place on the page, it hands on what it wrote, for that one to tell.
  async #perform(previous) {
    remember(this.text);
    const { statements = [], error } = await this.split;
    const unseenWrites = (await previous?.#ended) ?? [];
    this.#report({ statements });
    const shown = { kind: this.kind, text: this.text, statements, outcomes: [], error, unseenWrites };
    if (statements.length)
      Object.assign(
        shown,
        await (this.kind === "run" ? this.#script(statements) : this.#compare(statements)),
      );
    this.#isDone = true;
    remember(this.text, summaryOf(shown));
    if (this !== latest) return [...unseenWrites, ...writesOf(shown)];
    const failure = shown.error ?? shown.outcomes.at(-1)?.error;
    update({ running: null, shown, selected: Math.max(0, shown.outcomes.length - 1) });
    if (client.needsLogin(failure)) update({ login: { message: "" } });
    else refresh();
  }

  async #script(statements) {
    const outcomes = [];
    for (const [at, statement] of statements.entries()) {
      if (this.#isStopped && at) break;
      this.#report({ at });
      const outcome = await this.#ask("run", statement.sql);
      outcomes.push(outcome);
      if (outcome.changesSession) client.requireSession(true);
      if (outcome.changesSession || at === statements.length - 1) this.#follow(outcome.chosen ?? {});
      if (outcome.error) break;
    }
    return { outcomes };
  }

  async #compare(statements) {
    const comparison = await this.#ask("compare", statements.at(-1).sql);
    return comparison.error ? { error: comparison.error } : { comparison };
  }

  // The controls follow SET and SETTINGS, unless they were moved while this ran.
  #follow({ database, ...chosen }) {
    const untouched = Object.entries(chosen).filter(
      ([name]) => this === latest && state[name] === this[name],
    );
    Object.assign(this, chosen);
    update({ ...(database && { database }), ...Object.fromEntries(untouched) });
  }

  // A locked session has run nothing: it is still winding down after a hang-up.
  async #ask(view, sql) {
    const release = state.cluster?.isGateway ? {} : { clickhouse_release: this.release };
    // Until the first overview there is no release, and the controls do not show the server's defaults.
    const settings = this.release ? { distributed_product_mode: this.mode, ...release } : {};
    for (; !this.#isStopped; await pause()) {
      const reply = await client.ask(view, sql, { settings, run: this.#name, signal: this.#hangUp.signal });
      const code = reply.error?.code;
      if (code === client.CANCELLED && this.#isStopped) return { ...reply, error: STOPPED };
      if (code === client.SESSION_NOT_FOUND && !reply.mode) return this.#withoutSession(code);
      if (code !== client.SESSION_IS_LOCKED) return reply;
    }
    return { error: STOPPED };
  }

  #withoutSession(code) {
    client.requireSession(false);
    update({ database: state.cluster?.database ?? "" });
    return { error: { code, text: SESSION_LOST } };
  }

  #report(changes) {
    if (this === latest && state.running) update({ running: { ...state.running, ...changes } });
  }
}
