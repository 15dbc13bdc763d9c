// The editor, which is CodeMirror. In a shadow root it needs no <style>, which the page's policy forbids.

import * as cm from "./codemirror.js";
import { byId, element } from "./dom.js";
import { keepText, keptText, remember } from "./memory.js";
import { state, update, watch } from "./state.js";
import { errorOf, inScript } from "./wording.js";

const MOST_COLOURED = 50_000;
const KEYWORDS = `all alter analyze and anti any array as asc asof between by case cast cluster create cross
  database default delete desc describe dictionary distinct drop else end engine except exists explain
  false final format from full global group having if ilike in inner insert intersect interval into is
  join key kill left like limit local materialized not null offset on optimize or order outer over
  partition prewhere primary qualify recursive rename right sample select semi set settings show table
  temporary then to totals true truncate ttl union update use using values view when where window with`;

const dialect = cm.SQLDialect.define({
  keywords: KEYWORDS.replace(/\s+/g, " "),
  types: "",
  backslashEscapes: true,
  slashComments: true,
  doubleDollarQuotedStrings: true,
  identifierQuotes: '`"',
});

const theme = cm.EditorView.theme({
  "&": { maxHeight: "40vh", fontSize: "13px" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": {
    minHeight: "124px",
    fontFamily: "var(--mono)",
    lineHeight: "1.6",
    fontVariantLigatures: "none",
  },
  ".cm-content": { padding: "10px 0", caretColor: "var(--text)" },
  ".cm-gutters": { border: "0", background: "var(--card)", color: "var(--faint)" },
  ".cm-lineNumbers .cm-gutterElement": { minWidth: "36px", paddingRight: "8px" },
  ".cm-tooltip": { border: "1px solid var(--line)", borderRadius: "6px", background: "var(--card)" },
  ".tok-keyword": { color: "var(--blue)" },
  ".tok-string, .tok-number": { color: "var(--amber)" },
  ".tok-comment": { color: "var(--faint)" },
  ".wrong, .mistake": { textDecoration: "underline wavy var(--red)", textUnderlineOffset: "3px" },
  ".mistake": { background: "color-mix(in srgb, var(--red) 16%, transparent)" },
});

const setMarks = cm.StateEffect.define();
const marks = cm.StateField.define({
  create: () => cm.Decoration.none,
  update: (old, change) =>
    change.effects.find((effect) => effect.is(setMarks))?.value ??
    (change.docChanged ? cm.Decoration.none : old),
  provide: (field) => cm.EditorView.decorations.from(field),
});
const names = new cm.Compartment();
let view;

// `keys` maps a shortcut to its action. A key that is held down acts once.
export function openEditor(keys) {
  const once = (key, action) => ({ key, run: () => (isHeld || action(), true) });
  let isHeld = false;
  document.addEventListener("keydown", (event) => (isHeld = event.repeat), { capture: true });
  const root = byId("editor").attachShadow({ mode: "open" });
  view = new cm.EditorView({
    doc: keptText() ?? "",
    parent: root,
    root,
    extensions: [
      cm.keymap.of([
        ...Object.entries(keys).map(([key, action]) => once(key, action)),
        ...cm.completionKeymap.map((binding) =>
          binding.key === "Enter" ? { ...binding, key: "Tab" } : binding,
        ),
        ...cm.defaultKeymap,
        ...cm.historyKeymap,
      ]),
      cm.lineNumbers(),
      cm.history(),
      cm.bracketMatching(),
      cm.syntaxHighlighting(cm.classHighlighter),
      cm.autocompletion({ defaultKeymap: false, icons: false }),
      cm.placeholder("SELECT … FROM all_t a JOIN all_t b ON a.id = b.id"),
      cm.EditorView.lineWrapping,
      cm.EditorView.contentAttributes.of({ id: "sql", "aria-label": "SQL" }),
      cm.EditorView.updateListener.of(({ docChanged }) => docChanged && typed()),
      cm.EditorView.domEventHandlers({ beforeinput: typeOverSelection }),
      dialect.extension,
      names.of([]),
      marks,
      theme,
    ],
  });
  update({ text: view.state.doc.toString() });
  view.focus();
  watch(({ cluster, database }) => [cluster, database], offerNames);
  watch(({ shown, selected }) => [shown, selected], markFaults);
}

// What was there can be had back, by undo or from the history.
export function replaceText(sql) {
  if (state.text !== sql) remember(state.text);
  const changes = { from: 0, to: view.state.doc.length, insert: sql };
  view.dispatch({ changes, annotations: cm.isolateHistory.of("full"), scrollIntoView: true });
  view.focus();
}

export function reveal(place) {
  const { from } = rangeAt(place);
  view.dispatch({
    selection: { anchor: from },
    effects: cm.EditorView.scrollIntoView(from, { y: "center" }),
  });
  view.focus();
  byId("editor").scrollIntoView({ block: "nearest" });
}

export function coloured(sql) {
  if (sql.length > MOST_COLOURED) return [sql];
  const parts = [];
  const put = (text, style) => parts.push(style ? element("span", { class: style }, text) : text);
  cm.highlightCode(sql, dialect.language.parser.parse(sql), cm.classHighlighter, put, () => parts.push("\n"));
  return parts;
}

// Left to itself, Chromium would keep the selection's colour in a style attribute, which is forbidden too.
function typeOverSelection({ inputType, data }) {
  if (inputType !== "insertText" || !data || view.state.selection.main.empty) return false;
  view.dispatch(view.state.replaceSelection(data), { userEvent: "input.type", scrollIntoView: true });
  return true;
}

function typed() {
  update({ text: view.state.doc.toString() });
  keepText(state.text);
}

function offerNames(cluster, database) {
  const here = (cluster?.tables ?? []).filter((table) => table.database === database);
  const schema = Object.fromEntries(
    here.map(({ name, columns }) => [name, columns.map(([column]) => column)]),
  );
  const autocomplete = cm.schemaCompletionSource({ schema, dialect });
  view.dispatch({ effects: names.reconfigure(dialect.language.data.of({ autocomplete })) });
}

// Places hold only for the text that was run.
function markFaults(shown, selected) {
  const isCurrent = shown?.text === state.text;
  const mark = (place, style, title) => {
    const { from, to } = rangeAt(place);
    return from < to ? [cm.Decoration.mark({ class: style, attributes: { title } }).range(from, to)] : [];
  };
  const error = isCurrent && errorOf(shown, selected);
  const findings = (isCurrent && shown.outcomes[selected]?.findings) || [];
  const ranges = findings
    .filter(({ level }) => level === "wrong")
    .flatMap(({ line, column, reason }) =>
      mark(inScript(shown.statements[selected], line, column), "wrong", reason),
    );
  if (error?.place) ranges.push(...mark(error.place, "mistake", error.text));
  view.dispatch({ effects: setMarks.of(cm.Decoration.set(ranges, true)) });
  if (error?.place) reveal(error.place);
}

// The word at a place. The server's columns count code points.
function rangeAt({ line, column }) {
  const { from, text } = view.state.doc.line(Math.min(line, view.state.doc.lines));
  const offset = [...text].slice(0, column - 1).join("").length;
  const word = text.slice(offset).match(/^(?:[\p{L}\w.]+|.)/u)?.[0] ?? "";
  return { from: from + offset, to: from + offset + word.length };
}
