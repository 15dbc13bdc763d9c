// Writes codemirror.js, and the licences of what is in it, to the folder named.

import { readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const folder = process.argv[2];
const { metafile } = await build({
  entryPoints: ["exports.js"],
  outfile: `${folder}/codemirror.js`,
  banner: { js: "// CodeMirror 6, built by `make editor`. Its licences are in codemirror.LICENSE.txt." },
  format: "esm",
  bundle: true,
  minify: true,
  metafile: true,
});

const names = Object.keys(metafile.inputs).map(
  (path) => path.match(/^node_modules\/((?:@[^/]+\/)?[^/]+)/)?.[1],
);
const licences = [...new Set(names.filter(Boolean))].sort().map((name) => {
  const read = (file) => readFileSync(`node_modules/${name}/${file}`, "utf8");
  return `${name} ${JSON.parse(read("package.json")).version}\n\n${read("LICENSE").trim()}\n`;
});
writeFileSync(`${folder}/codemirror.LICENSE.txt`, licences.join(`\n${"-".repeat(80)}\n\n`));
