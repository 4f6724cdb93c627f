// Lays out the site, and lays it out again when its wiring has changed.
import { boardCard, boardTrouble } from "./board.js";
import { button, byId, element, live, notice, post, setText, simulator, toggle, updateAll, updated } from "./controls.js";
import { doorCard, doorSummary, doorTrouble } from "./door.js";
import { readerCard, readerTrouble } from "./reader.js";

// With more of a kind than this, the page shows the card of one, and a tile for each.
const MAX_CARDS = 2;
const GROUPS = {
  doors: { kind: "door", card: doorCard, summary: doorSummary, trouble: doorTrouble },
  readers: { kind: "reader", card: readerCard, summary: (name) => readerTrouble(name) || "plugged in" },
  boards: { kind: "board", card: boardCard, summary: (name) => boardTrouble(name) || "answering" },
};
const CHANGES = {
  relay: ["off", "on"], lock: ["relocked", "released"], door: ["closed", "opened"],
  exit: ["exit button let go", "exit button pressed"], override: ["key switch off", "key switch on"],
  fire: ["fire alarm off", "fire alarm on"],
};

const chosen = JSON.parse(sessionStorage.getItem("chosen")) ?? {};
let layout, shownChanges, lastChangeAt;

function layOut(group) {
  const { kind, card, summary, trouble = () => "" } = GROUPS[group];
  const names = Object.keys(simulator.state[group]);
  const many = names.length > MAX_CARDS;
  const cards = element("div", { class: "column" });
  const showCards = () => cards.replaceChildren(...(many ? [chosen[group]] : names).map(card));
  const label = `Find ${group} by name or state`;
  const search = element("input", { type: "search", test: `${group}-search`, placeholder: label, "aria-label": label });
  search.addEventListener("input", updateAll);
  const tile = (name) => {
    const node = element("button", { class: "tile", type: "button", test: `${kind}-${name}-tile` },
      element("span", {}, name), live("b", {}, () => summary(name)), live("em", {}, () => trouble(name)));
    node.addEventListener("click", () => {
      chosen[group] = name;
      sessionStorage.setItem("chosen", JSON.stringify(chosen));
      if (many) showCards();
      updateAll();
      cards.children[many ? 0 : names.indexOf(name)].scrollIntoView({ block: "nearest" });
    });
    return updated(node, () => {
      node.setAttribute("aria-current", many && chosen[group] === name);
      node.hidden = !`${name} ${summary(name)} ${trouble(name)}`.toLowerCase().includes(search.value.trim().toLowerCase());
    });
  };
  if (!names.includes(chosen[group])) chosen[group] = names[0];
  showCards();
  const overview = many ? [search, element("nav", { class: "overview", "aria-label": group }, ...names.map(tile))] : [];
  byId(group).replaceChildren(...overview, ...(names.length ? [cards] : []));
  // These stay at the top, so that a release is seen from anywhere on the page.
  if (group === "doors") byId("few-doors").replaceChildren(...(many ? [] : names.map(tile)));
}

function wiring({ doors, boards, readers }) {
  const wires = (sensors) => Object.entries(sensors).map(([sensor, { board, input }]) => [sensor, board, input]);
  return JSON.stringify([
    Object.entries(doors).map(([name, door]) => [name, door.board, door.relay, door.lock, wires(door.sensors)]),
    Object.entries(boards).map(([name, board]) => [name, board.kind, Object.keys(board.relays), Object.keys(board.inputs)]),
    Object.entries(readers).map(([name, reader]) => [name, reader.kind]),
  ]);
}

function describe(change) {
  const what = (change.relay === null ? "" : `relay ${change.relay} `) + CHANGES[change.kind][+change.active];
  return `${change.name}: ${what}${change.cause ? ` by ${change.cause}` : ""}`;
}

function showChanges({ changes, time, doors }) {
  const release = changes.findLast((each) => each.kind === "lock" && each.active && each.time > lastChangeAt);
  if (release && Object.keys(doors).length > MAX_CARDS) notice(describe(release));
  lastChangeAt = time;
  const key = JSON.stringify(changes);
  if (key === shownChanges) return;
  shownChanges = key;
  const format = { hour: "2-digit", minute: "2-digit", second: "2-digit", fractionalSecondDigits: 1 };
  byId("changes").replaceChildren(...[...changes].reverse().map((change) => {
    const at = new Date(Date.now() - 1000 * (time - change.time));
    return element("li", {}, element("small", {}, at.toLocaleTimeString("en-GB", format)), describe(change));
  }));
}

function showAlarms({ gateway }) {
  byId("alarms").parentElement.hidden = !gateway;
  byId("no-gateway").hidden = Boolean(gateway);
  if (!gateway) return;
  setText(byId("alarms"), gateway.alarms ? gateway.alarms.join(", ") || "none" : "not known");
}

function showConnection(answering) {
  setText(byId("connection"), answering ? "live" : "offline");
  document.body.classList.toggle("lost", !answering);
  byId("lost").hidden = answering;
}

simulator.show = (state) => {
  simulator.state = state;
  const wired = wiring(state);
  if (wired !== layout) Object.keys(GROUPS).forEach(layOut);
  layout = wired;
  if (!byId("site").children.length) {
    byId("site").append(
      toggle("fire", "Fire alarm", () => simulator.state.fire, (fire) => post("site", { fire })),
      button("clear", "Clear all faults", () => post("site", { clear: true })));
  }
  updateAll();
  showAlarms(state);
  showChanges(state);
  showConnection(true);
};
simulator.showLost = () => showConnection(false);
simulator.follow();
