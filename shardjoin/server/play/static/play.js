// Starts the page. state.js says how its parts fit together.

import { refresh, refreshIfSeen } from "./cluster.js";
import { drawComparison } from "./comparison.js";
import { drawControls } from "./controls.js";
import { openEditor } from "./editor.js";
import { loadHistory } from "./memory.js";
import { drawPlan } from "./plan.js";
import { drawResult } from "./result.js";
import { drawRewrite } from "./rewrite.js";
import { start } from "./runs.js";
import { drawShards } from "./shards.js";
import { drawSidebar, openExample } from "./sidebar.js";
import { state } from "./state.js";

loadHistory();
openEditor({ "Mod-Enter": () => start("run"), "Shift-Mod-Enter": () => start("compare") });
for (const draw of [drawControls, drawSidebar, drawResult, drawComparison, drawRewrite, drawPlan, drawShards])
  draw();
window.addEventListener("storage", loadHistory); // another tab's runs
document.addEventListener("visibilitychange", refreshIfSeen);

await refresh();
// Text that was kept is never run unasked: it may be a write.
const [first] = state.cluster?.examples ?? [];
if (first && (!state.text || state.text === first.sql)) openExample(first);
