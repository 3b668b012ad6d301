// The server renders everything. This script fetches it again, and hides what has grown old.
"use strict";

const POLL_MS = 1000;
const FRESH_MS = 4000;
const TRENDS_TIMEOUT_MS = 30000;
const PASSWORD_KEPT_MS = 60000;
const OUTLIER = 409;

let live, trends, samples, lab;

// One clock stops while a phone sleeps, and the other can be set back, so both must agree.
const clocks = () => [performance.now(), Date.now()];
let heard = [0, performance.timeOrigin];

function judge() {
  const lost = clocks().some((now, i) => now - heard[i] > FRESH_MS);
  document.documentElement.classList.toggle("lost", lost);
}

// Nodes are changed in place, so that an update breaks no click, selection or focus.
function patch(node, wanted) {
  while (node.childNodes.length > wanted.childNodes.length) node.lastChild.remove();
  [...wanted.childNodes].forEach((fresh, i) => {
    const old = node.childNodes[i];
    if (!old) node.append(fresh);
    else if (old.isEqualNode(fresh)) return;
    else if (old.hasChildNodes() && old.cloneNode().isEqualNode(fresh.cloneNode())) patch(old, fresh);
    else old.replaceWith(fresh);
  });
}

async function request(url, timeoutMs, options) {
  const abort = new AbortController();
  const timer = setTimeout(() => abort.abort(), timeoutMs);
  try {
    const response = await fetch(url, { ...options, signal: abort.signal });
    // A proxy's own error is a page of HTML, and says nothing to the person at the screen.
    const isOurs = response.ok || response.headers.get("Content-Type")?.startsWith("text/plain");
    return { ok: response.ok, status: response.status, text: isOurs ? await response.text() : "" };
  } catch {
    return { ok: false, text: "" };
  } finally {
    clearTimeout(timer);
  }
}

async function refresh(element, timeoutMs) {
  const from = element.dataset.from;
  const { ok, text } = await request(from, timeoutMs);
  if (ok && from === element.dataset.from) {
    const template = document.createElement("template");
    template.innerHTML = text;
    patch(element, template.content);
  }
  return ok;
}

async function followLive() {
  const asked = clocks();
  if (await refresh(live, FRESH_MS)) heard = asked;
  judge();
  setTimeout(followLive, POLL_MS);
}

async function refreshRecords() {
  const parts = [trends, samples].filter(Boolean);
  const fresh = await Promise.all(parts.map((part) => refresh(part, TRENDS_TIMEOUT_MS)));
  parts.forEach((part, i) => part.classList.toggle("old", !fresh[i]));
  return fresh[0];
}

async function followRecords() {
  const ok = await refreshRecords();
  setTimeout(followRecords, ok ? 1000 * trends.querySelector("nav").dataset.every : POLL_MS);
}

// The page is not loaded again, so it keeps its place and whatever has been typed.
function chooseSpan(event) {
  const link = event.target.closest("a[data-hours]");
  if (!link) return;
  event.preventDefault();
  history.replaceState(null, "", link.href);
  for (const part of [trends, samples].filter(Boolean))
    part.dataset.from = part.dataset.from.replace(/hours=\d+/, `hours=${link.dataset.hours}`);
  refreshRecords();
}

let forgetting;

// A shared screen must not keep a password for the next person.
function forgetPasswordSoon() {
  clearTimeout(forgetting);
  forgetting = setTimeout(() => (lab.elements.password.value = ""), PASSWORD_KEPT_MS);
}

// A confirmation holds only for the values that were doubted.
function dropDoubt(event) {
  if (!["confirm", "name", "password"].includes(event.target.name)) {
    lab.classList.remove("doubted");
    lab.elements.confirm.checked = false;
  }
}

function pick(event) {
  const button = event.target.closest("button[data-sample]");
  if (!button) return;
  const row = button.closest("tr");
  lab.reset();
  lab.classList.add("changes");
  lab.elements.sample.value = button.dataset.sample;
  lab.elements.span.value = button.dataset.span;
  lab.elements.sampled.value = row.querySelector("time").textContent;
  for (const cell of row.querySelectorAll("[data-field]"))
    if (lab.elements[cell.dataset.field]) lab.elements[cell.dataset.field].value = cell.textContent;
  lab.querySelector("label input").focus();
}

function clear() {
  lab.className = lab.elements.sample.value = "";
  lab.querySelector("output").defaultValue = "";
}

async function enter(event) {
  event.preventDefault();
  const [buttons, output] = [lab.querySelectorAll("button"), lab.querySelector("output")];
  const body = new URLSearchParams(new FormData(lab));
  if (event.submitter?.name) body.set(event.submitter.name, event.submitter.value);
  buttons.forEach((button) => (button.disabled = true));
  output.className = "";
  output.textContent = lab.dataset.waiting;
  const { ok, status, text } = await request(lab.action, 5 * 60000, { method: "POST", body });
  if (ok) lab.reset();
  if (status === OUTLIER) lab.classList.add("doubted");
  buttons.forEach((button) => (button.disabled = false));
  output.className = ok ? "taken" : "warning";
  output.textContent = text || lab.dataset.unanswered;
  refreshRecords();
}

judge();
setInterval(judge, 250);
document.addEventListener("visibilitychange", judge);
addEventListener("pageshow", judge);
addEventListener("DOMContentLoaded", () => {
  const ids = ["live", "trends", "samples", "lab"];
  [live, trends, samples, lab] = ids.map((id) => document.getElementById(id));
  followLive();
  if (trends) followRecords();
  trends?.addEventListener("click", chooseSpan);
  samples?.addEventListener("click", pick);
  lab?.addEventListener("submit", enter);
  lab?.addEventListener("reset", clear);
  lab?.addEventListener("input", dropDoubt);
  lab?.addEventListener("input", forgetPasswordSoon);
});
