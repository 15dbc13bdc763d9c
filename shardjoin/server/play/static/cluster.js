// Keeps the overview of the cluster fresh, which also tells whether the server is there.

import { ask, needsLogin, requireSession, useLogin } from "./client.js";
import { state, update } from "./state.js";

const POLL_MS = { own: 2000, gateway: 30_000, problem: 2000 };
const REST = 10; // times as long as the last answer took, so that a large schema costs the server little
const TIMEOUT_MS = 30_000;

let asked = 0;
let timer;

export async function refresh() {
  clearTimeout(timer);
  const [turn, began] = [++asked, performance.now()];
  const { error, ...cluster } = await ask("overview", "", { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (turn !== asked) return error;
  if (error) fail(error);
  else succeed(cluster);
  // A refused password is not tried again, lest a server lock the account.
  const wait = POLL_MS[error ? "problem" : cluster.isGateway ? "gateway" : "own"];
  if (!needsLogin(error))
    timer = setTimeout(refreshIfSeen, Math.max(wait, error ? 0 : REST * (performance.now() - began)));
  return error;
}

export function refreshIfSeen() {
  if (!document.hidden && !state.problem?.needsLogin) refresh();
}

export async function signIn(user, password) {
  useLogin(user, password);
  const error = await refresh();
  const message = needsLogin(error) ? "The user or the password is wrong." : error?.text;
  update({ login: error ? { message } : null });
}

function succeed(cluster) {
  const { mode, release, database } = cluster;
  const isNew = !state.cluster || state.cluster.user !== cluster.user; // each user has a session
  if (isNew) requireSession(false);
  const defaults = isNew ? { mode, release, database } : cluster.isGateway && { release };
  const isSame = JSON.stringify(cluster) === JSON.stringify(state.cluster);
  update({ ...defaults, cluster: isSame ? state.cluster : cluster, problem: null });
}

function fail(error) {
  const problem = needsLogin(error)
    ? { text: "This server needs you to sign in.", needsLogin: true }
    : { text: error.text };
  if (problem.text === state.problem?.text) return;
  update({ problem, ...(problem.needsLogin && { login: state.login ?? { message: "" } }) });
}
