// Wakes the islands of a page. A file of its own, because the CSP allows no inline script.
import load, * as app from "./app.js";

await load();
app.hydrate();
for (const island of document.querySelectorAll("leptos-island")) {
  await app[island.dataset.component](island);
}
document.documentElement.dataset.awake = "";
