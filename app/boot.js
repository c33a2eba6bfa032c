// Wakes the islands of a page. A file of its own, because the CSP allows no inline script.
import * as everywhere from "./everywhere.js";

const awake = new WeakSet();
let tools;

async function loaded(bundle) {
  await bundle.default();
  return bundle;
}

// Following a link cuts a download short. That is no fault, and the page works without it.
function goOnWithout(cause) {
  console.info("This page runs without WebAssembly:", cause);
}

async function wake() {
  for (const island of document.querySelectorAll("leptos-island")) {
    if (awake.has(island)) continue;
    awake.add(island);
    const name = island.dataset.component;
    const bundle = name in everywhere ? everywhere : await (tools ??= import("./tools.js").then(loaded).catch(goOnWithout));
    if (!bundle) return;
    await bundle[name](island);
  }
  document.documentElement.dataset.awake = "";
}

// A page that has changed in place may have new islands.
document.addEventListener("merged", wake);
await loaded(everywhere).then(wake, goOnWithout);
