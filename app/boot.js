// Wakes the islands of a page. A file of its own, because the CSP allows no inline script.
import load, * as app from "./app.js";

async function wake() {
  app.hydrate();
  for (const island of document.querySelectorAll("leptos-island")) {
    await app[island.dataset.component](island);
  }
  document.documentElement.dataset.awake = "";
}

// Following a link cuts the download short. That is no fault, and the page works without it.
await load().then(wake, (cause) => console.info("This page runs without WebAssembly:", cause));
