// What outlives a reload: the editor's text, and the history. Both stay in this browser.

import { state, update } from "./state.js";

const TEXT = "shardjoin.text";
const HISTORY = "shardjoin.history";
const MOST_ENTRIES = 50;
const MOST_CHARACTERS = 1_000_000; // of the history that is stored: browsers allow about five million

// A browser may forbid storage, or have it full. The page then only forgets.
function attempt(use) {
  try {
    return use();
  } catch {
    return null;
  }
}

// Each tab has its own, and a new one starts with the last typed anywhere.
export const keptText = () => attempt(() => sessionStorage.getItem(TEXT) ?? localStorage.getItem(TEXT));

export function keepText(text) {
  for (const name of ["sessionStorage", "localStorage"]) {
    attempt(() => {
      window[name].removeItem(TEXT); // so that a text too long to keep leaves no older one
      window[name].setItem(TEXT, text);
    });
  }
}

export function loadHistory() {
  update({ history: attempt(() => [...JSON.parse(localStorage.getItem(HISTORY))]) ?? [] });
}

export function remember(sql, summary) {
  if (!sql.trim()) return;
  const known = state.history.find((entry) => entry.sql === sql);
  const entry = { sql, summary: summary ?? known?.summary ?? "not run" };
  keepHistory([entry, ...state.history.filter((other) => other !== known)].slice(0, MOST_ENTRIES));
}

export function keepHistory(history) {
  let left = MOST_CHARACTERS;
  const stored = history.filter(({ sql }) => sql.length <= left && (left -= sql.length) >= 0);
  attempt(() => localStorage.setItem(HISTORY, JSON.stringify(stored)));
  update({ history });
}
