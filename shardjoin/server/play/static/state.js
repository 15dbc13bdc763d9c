// The page's one state. Actions call `update`, and each part of the page is drawn from it alone.
//
// A run records the text, mode and release that it began with, and each outcome what it really had.
// Whatever describes an answer reads those, never the controls, which may have changed since.

export const state = {
  text: "", // the editor's
  mode: "auto",
  release: "",
  database: "",
  cluster: null, // the last overview
  problem: null, // why there is no newer one: { text, needsLogin }
  login: null, // while the dialog is open: { message }
  running: null, // { kind, text, startedAt, statements, at, isStopping }
  shown: null, // the last run to end: { kind, text, statements, outcomes, comparison, error }
  selected: 0, // which of its statements
  history: [],
};

const watchers = [];

export function update(changes) {
  Object.assign(state, changes);
  for (const watcher of watchers) watcher();
}

// Draws now, and again whenever one of the values picked is another.
export function watch(pick, draw) {
  let last = null;
  const watcher = () => {
    const values = pick(state);
    if (last?.every((value, n) => value === values[n])) return;
    last = values;
    draw(...values);
  };
  watchers.push(watcher);
  watcher();
}

export const selectedOutcome = ({ shown, selected }) => shown?.outcomes[selected];

export const isWriting = ({ running }) =>
  running?.kind === "run" && !running.isStopping && !!running.statements?.some(({ isQuery }) => !isQuery);
