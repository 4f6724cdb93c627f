// The page's building blocks. Each is made once and then only updated, so a button never moves under a finger.
import { Connection } from "./connection.js";

const NOTICE_MS = 3000;
const updates = new WeakMap();
let noticeTimer;

export const byId = (id) => document.getElementById(id);
export const route = (...parts) => parts.map(encodeURIComponent).join("/");
// `page.js` adds `show` and `showLost`, and keeps `state` up to date.
export const simulator = new Connection("api/state", { showRefusal: notice });

export async function post(path, body) {
  simulator.show(await simulator.request(`api/${path}`, body));
  return simulator.state;
}

export function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    node.setAttribute(name === "test" ? "data-testid" : name, value);
  }
  node.append(...children);
  return node;
}

// Calls `update` for each new state, for as long as the node is on the page.
export function updated(node, update) {
  node.dataset.live = "";
  updates.set(node, [...updates.get(node) ?? [], update]);
  return node;
}

export function updateAll() {
  for (const node of document.querySelectorAll("[data-live]")) updates.get(node).forEach((update) => update(node));
}

export function setText(node, text) {
  if (node.textContent !== String(text)) node.textContent = node.dataset.value = text;
}

export function live(tag, attributes, text) {
  return updated(element(tag, attributes), (node) => setText(node, text()));
}

// `trouble` gives the words for what is wrong, or nothing.
export function health(test, trouble, otherwise) {
  const badge = live("span", { class: "badge health", test }, () => trouble() || otherwise);
  return updated(badge, () => { badge.dataset.fault = Boolean(trouble()); });
}

export function button(test, label, click) {
  const node = element("button", { test, type: "button" }, label);
  node.addEventListener("click", () => simulator.inTurn(click));
  return node;
}

export function toggle(test, label, isOn, set) {
  return updated(button(test, label, () => set(!isOn())), (node) => node.setAttribute("aria-pressed", isOn()));
}

export function choice(test, label, options) {
  const items = Object.entries(options).map(([value, text]) => element("option", { value }, text));
  return element("select", { test, "aria-label": label }, ...items);
}

export function row(label, tone, ...items) {
  const shown = items.filter(Boolean);
  if (!shown.length) return "";
  return element("div", { class: "row" },
    element("small", {}, label), element("div", { class: `buttons ${tone}` }, ...shown));
}

export function notice(text) {
  Object.assign(byId("notice"), { textContent: text, hidden: false });
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => { byId("notice").hidden = true; }, NOTICE_MS);
}
