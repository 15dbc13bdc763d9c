// The plan as a tree in which rows flow upwards. Exchanges stand out, with what they carried.

import { count, fill, shape, size, sum } from "./dom.js";

const WIDTH = 226;
const GAP_X = 14;
const GAP_Y = 15;
const LINE = 15;
const PADDING = 5;
const CHARACTERS = 36; // that fit on a line

const isExchange = (step) => step["Node Type"] === "Exchange";
const total = (step, field) => sum(step.Shards.map((shard) => shard[field]));

// The description, less the shards of a read and the algorithm of a join.
export function subject(step) {
  const description = step.Description ?? "";
  if (step["Node Type"].startsWith("ReadFrom")) return description.replace(/ on .*?:/, ":");
  return description.replace(/; algorithm.*/, "");
}

export function showPlan(root) {
  const boxes = [];
  const top = place(root, 1, { leaves: 0 }, boxes);
  const width = Math.max(...boxes.map((box) => box.x)) + WIDTH + 1;
  const height = Math.max(...boxes.map((box) => box.y + box.height)) + 1;
  const label = `The plan, of ${count(boxes.length, "step")}`;
  const picture = shape(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, width, role: "img", "aria-label": label },
    boxes.map(edges),
    boxes.map(drawn),
  );
  picture.style.minWidth = `${width * 0.75}px`;
  const moved = () => sum(boxes.map(({ step }) => (step.Shards ? total(step, "Bytes Moved") : 0)));
  fill("plan", picture, top.step.Shards ? `${size(moved())} between shards` : "not run to its end");
}

// Leaves take the columns in turn, and a step stands midway above its inputs.
function place(step, y, columns, boxes) {
  const lines = linesOf(step);
  const height = lines.length * LINE + 2 * PADDING;
  const inputs = (step.Plans ?? []).map((input) => place(input, y + height + GAP_Y, columns, boxes));
  const x = inputs.length ? (inputs[0].x + inputs.at(-1).x) / 2 : 1 + columns.leaves++ * (WIDTH + GAP_X);
  boxes.push({ step, lines, x, y, height, inputs });
  return boxes.at(-1);
}

// Each line is its class, the text on its left and the text on its right.
function linesOf(step) {
  const rows = step.Shards ? count(total(step, "Rows"), "row") : "";
  const description = subject(step);
  if (isExchange(step)) {
    const [movement] = description.split(/[ :]/);
    const carried = step.Shards ? [["carried", `${rows} · ${size(total(step, "Bytes Moved"))}`]] : [];
    return [["name", `Exchange: ${movement}`], ...carried, ...wrapped(step.Reason ?? description)];
  }
  const name = step["Node Type"].replace(/^ReadFrom.*Tree/, "Read");
  const detail = name === "Expression" || !description ? [] : [["detail", shortened(description)]];
  return [["name", name, rows], ...detail, ...(step.Reason ? wrapped(step.Reason) : [])];
}

function wrapped(text) {
  const lines = [""];
  for (const word of text.split(" ")) {
    if (lines.length < 3 && lines.at(-1).length + word.length > CHARACTERS) lines.push("");
    lines.push(`${lines.pop()} ${word}`.trim());
  }
  return lines.map((line) => ["why", shortened(line, CHARACTERS + 2)]);
}

function shortened(text, length = CHARACTERS - 3) {
  return text.length > length ? `${text.slice(0, length - 1)}…` : text;
}

function edges({ step, x, y, height, inputs }) {
  return inputs.map((input) => {
    const [from, to, bottom] = [input.x + WIDTH / 2, x + WIDTH / 2, y + height];
    const d = `M${from},${input.y} V${bottom + GAP_Y * 0.6} H${to} V${bottom + 1} m-3.5,4 l3.5,-4 l3.5,4`;
    return shape("path", { d, class: isExchange(step) || isExchange(input.step) ? "edge wire" : "edge" });
  });
}

function drawn({ step, lines, x, y, height }) {
  const isCostly = step.Shards && total(step, "Bytes Moved") > 0;
  const kind = isExchange(step) ? `exchange${isCostly ? " costly" : ""}` : "operator";
  const texts = lines.map(([style, left, right], n) => {
    const baseline = PADDING + LINE * (n + 0.76);
    return [
      shape("text", { class: style, x: 10, y: baseline }, left),
      right && shape("text", { class: "figures", x: WIDTH - 10, y: baseline }, right),
    ];
  });
  const tooltip = [step["Node Type"], step.Description, step.Reason].filter(Boolean).join("\n");
  return shape(
    "g",
    { class: kind, transform: `translate(${x},${y})` },
    shape("title", {}, tooltip),
    shape("rect", { width: WIDTH, height, rx: 7 }),
    texts,
  );
}
