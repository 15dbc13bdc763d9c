// Building elements. A string child is always a text node, so no value can become markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value === true) node.setAttribute(name, "");
    else if (value || value === 0) node.setAttribute(name, value);
  }
  return replace(node, children);
}

export function replace(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

// A panel's body, and the note in its header.
export function fill(id, content, note = "") {
  replace(byId(id).querySelector(".body"), content);
  byId(id).querySelector("header .note")?.replaceChildren(note);
}

export const hint = (text) => element("p", { class: "hint" }, text);

// `level` is safe, wrong, unproved or advice.
export const notice = (level, title, ...rest) =>
  element("div", { class: `notice ${level}` }, element("b", {}, title), " ", rest);
