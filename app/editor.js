// The script checker's editor. The wasm marks lines at each keystroke. After a pause the server is
// asked too, which knows the cluster and the balance. Without this file the page is a plain form.
import load, { marks } from "./checker.js";

const PAUSE_MS = 300;
const MOST_LINES = 3000;

const form = document.querySelector("form.checker");
const input = form.querySelector("textarea");
const answer = document.querySelector("#answer");
const backdrop = element("div", "backdrop");
let fromServer = [];
let asking = new AbortController();
let timer;

function element(name, className, textContent = "") {
  return Object.assign(document.createElement(name), { className, textContent });
}

function draw() {
  const found = new Map();
  for (const [line, severity, ...message] of [...marks(input.value).map((it) => it.split("\t")), ...fromServer]) {
    if (!found.has(Number(line))) found.set(Number(line), [severity, message.join(" ").replaceAll("`", "")]);
  }
  const rows = input.value.split("\n", MOST_LINES).map((text, index) => {
    const [severity, message] = found.get(index + 1) ?? [];
    const row = element("div", severity ?? "");
    if (message) row.append(element("span", "typed", text), element("span", "mark", message));
    return row;
  });
  backdrop.replaceChildren(...rows);
  follow();
}

function follow() {
  backdrop.scrollTo(input.scrollLeft, input.scrollTop);
}

function adopt() {
  const findings = [...answer.querySelectorAll("[data-line]")];
  fromServer = findings.map((it) => [it.dataset.line, it.dataset.severity, it.querySelector(".lead").textContent]);
  for (const button of answer.querySelectorAll("button")) button.hidden = false;
  draw();
}

async function ask() {
  const { signal } = (asking = new AbortController());
  try {
    const reply = await fetch(form.action, { method: "POST", body: new URLSearchParams(new FormData(form)), signal });
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    answer.replaceChildren(...page.querySelector("#answer").childNodes);
  } catch {
    if (signal.aborted) return;
    answer.replaceChildren(element("p", "notice bad", "The portal did not answer. Press the button to try again."));
  }
  answer.ariaBusy = "false";
  adopt();
}

function changed() {
  asking.abort();
  clearTimeout(timer);
  timer = setTimeout(ask, PAUSE_MS);
  answer.ariaBusy = "true";
  fromServer = [];
  draw();
}

await load();
const editor = element("div", "editor");
const hadFocus = document.activeElement === input;
input.before(editor);
editor.append(backdrop, input);
backdrop.ariaHidden = "true";
Object.assign(input, { wrap: "off", spellcheck: false, autocapitalize: "none" });
if (hadFocus) input.focus();
input.addEventListener("scroll", follow);
form.addEventListener("input", changed);
answer.addEventListener("click", async ({ target }) => {
  const corrected = answer.querySelector(".corrected")?.textContent;
  if (target.name === "use") {
    input.value = corrected;
    input.focus();
    changed();
  } else if (target.name === "copy") {
    getSelection().selectAllChildren(answer.querySelector(".corrected"));
    await navigator.clipboard?.writeText(corrected).then(() => (target.textContent = "Copied"), () => {});
  }
});
if (input.value === input.defaultValue) adopt();
else changed();
