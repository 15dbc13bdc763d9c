// A plain textarea, lying over a coloured copy of its text.

import { element } from "./dom.js";

const KEYWORDS = new Set(
  `all and anti any array as asc asof between by case create cross database desc describe distinct
  drop else end engine except exists explain format from full global group having if in inner insert
  intersect interval into is join left like limit local not null offset on or order outer over
  partition right select semi set settings show table then totals union use using values view when
  where with`.split(/\s+/),
);
const TOKEN = /(--.*|\/\*[^]*?(?:\*\/|$))|('(?:[^'\\]|\\[^])*'?)|`[^`]*`?|(\d[\w.]*)|(\w+)|[^]/g;
const MAX_COLOURED = 50_000;

export function coloured(sql) {
  if (sql.length > MAX_COLOURED) return [sql];
  return [...sql.matchAll(TOKEN)].map(([text, comment, string, number, word]) => {
    const isKeyword = word && KEYWORDS.has(word.toLowerCase());
    const kind = (comment && "comment") || ((string || number) && "literal") || (isKeyword && "keyword");
    return kind ? element("span", { class: kind }, text) : text;
  });
}

export class Editor {
  #input = document.getElementById("sql");

  constructor(onRun) {
    this.#input.addEventListener("input", () => this.#paint());
    this.#input.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) onRun();
    });
    this.#paint();
  }

  get text() {
    return this.#input.value;
  }

  set text(sql) {
    this.#input.value = sql;
    this.#paint();
  }

  // Both count from 1, and columns count code points.
  moveTo(line, column) {
    const lines = this.text.split("\n").slice(0, line);
    const last = [...lines.pop()].slice(0, column - 1).join("");
    const at = [...lines, last].join("\n").length;
    this.#input.focus();
    this.#input.setSelectionRange(at, at + (this.text.slice(at).match(/^\w+/)?.[0].length ?? 1));
  }

  #paint() {
    document.getElementById("colours").replaceChildren(element("code", {}, coloured(this.text), "\n"));
  }
}
