// The little that plain pages cannot do by themselves. Each page works without it.

const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
const offer = document.getElementById("zone-offer");
if (offer && zone.includes("/") && !zone.startsWith("Etc/")) {
  offer.querySelector("strong").textContent = zone.replaceAll("_", " ");
  offer.querySelector("[name=timezone]").value = zone;
  offer.hidden = false;
}

// Changing the unit loads the page again, and what was typed comes along.
const KEPT = "typed";
const controls = [...document.querySelectorAll("main :is(input, select, textarea)")].filter(
  (it) => !["hidden", "password", "file"].includes(it.type),
);
const property = (control) => (control.type === "checkbox" ? "checked" : "value");
const key = (control) => control.id || `${control.form?.id} ${control.name} ${control.value}`;

document.getElementById("unit")?.addEventListener("submit", () => {
  const typed = controls.map((it) => [key(it), it[property(it)]]);
  sessionStorage.setItem(KEPT, JSON.stringify({ path: location.pathname, typed }));
});

const kept = JSON.parse(sessionStorage.getItem(KEPT));
sessionStorage.removeItem(KEPT);
const typed = new Map(kept?.path === location.pathname ? kept.typed : []);
for (const control of controls) {
  const value = typed.get(key(control));
  if (value === undefined || value === control[property(control)]) continue;
  control[property(control)] = value;
  control.closest("details")?.setAttribute("open", "");
}
