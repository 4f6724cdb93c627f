// One door: its picture, its sensors, what people do to it, and its faults.
import { button, byId, element, live, notice, post, route, row, simulator, toggle, updated } from "./controls.js";
import { openingExpected } from "./people.js";

const SENSORS = {
  lock_sensor: ["Lock sensor", "locked", "released"],
  door_contact: ["Door contact", "closed", "open"],
  exit_button: ["Exit button", "idle", "pressed"],
  override: ["Key switch", "idle", "active"],
};
const JAMS = { locked: "Jam locked", released: "Jam released", after_release: "Jam once released" };

function sensorTable(id, door) {
  const rows = Object.entries(door().sensors).map(([sensor, wire]) => {
    const [label, ...words] = SENSORS[sensor];
    const place = `${wire.board === door().board ? "" : `${wire.board} `}input ${wire.input}`;
    const reading = () => words[+door().sensors[sensor].active] + (door().sensors[sensor].cut ? " (cut)" : "");
    return element("tr", {}, element("td", {}, label), element("td", {}, element("small", {}, place)),
      live("td", { test: `${id}-sensor-${sensor}` }, reading));
  });
  return element("table", {}, ...rows);
}

export function doorCard(name) {
  const id = `door-${name}`;
  const door = () => simulator.state.doors[name];
  const board = () => simulator.state.boards[door().board];
  const relay = () => board().relays[door().relay];
  const onFromOutside = () => board().on_from_outside.includes(door().relay);
  const set = (body) => post(route("doors", name), body);
  const setRelay = (body) => post(route("boards", door().board, "relays", door().relay), body);
  const flag = (field, label) => toggle(`${id}-${field}`, label, () => door()[field], (on) => set({ [field]: on }));
  const relayFault = (fault, label) =>
    toggle(`${id}-${fault}`, label, () => relay().fault === fault, (on) => setRelay({ fault: on ? fault : null }));
  const push = async () => {
    await set({ action: "push" });
    if (!door().open) notice(`${name} is locked, so it did not open.`);
  };
  const force = () => {
    if (door().open) notice(`${name} is open already.`);
    else if (openingExpected(simulator.state, name)) notice("During a release or a fire, and just after, this is no alarm.");
    return set({ action: "force" });
  };
  const card = element("section", { class: "card", test: id },
    element("h2", {}, name, element("small", {}, `${door().lock} on relay ${door().relay} of ${door().board}`)),
    element("div", { class: "scene" },
      byId("drawing").content.cloneNode(true),
      element("div", {},
        element("div", { class: "buttons" },
          live("span", { class: "badge", test: `${id}-lock` }, () => (door().released ? "released" : "locked")),
          live("span", { class: "badge", test: `${id}-contact` }, () => (door().open ? "open" : "closed")),
          element("small", {}, "releases ", live("b", { test: `${id}-releases` }, () => door().releases)),
          element("small", {}, "pulses ", live("b", { test: `${id}-pulses` }, () => door().pulses))),
        sensorTable(id, door))),
    row("People", "people",
      button(`${id}-push`, "Push", push),
      button(`${id}-close`, "Close", () => set({ action: "close" })),
      button(`${id}-force`, "Force open", force),
      flag("exit", "Hold exit button"),
      flag("override", "Key switch")),
    row("Lock", "", ...Object.entries(JAMS).map(([jam, label]) =>
      toggle(`${id}-jam-${jam}`, label, () => door().jam === jam, (on) => set({ jam: on ? jam : null })))),
    row("Relay", "",
      toggle(`${id}-relay`, "On from outside", onFromOutside, (on) => setRelay({ on })),
      relayFault("welded", "Weld once on"),
      relayFault("dead", "Dead"),
      toggle(`${id}-hidden`, "Readback hides fault", () => !relay().shows, (on) => setRelay({ shows: !on })),
      relay().mode && toggle(`${id}-linkage`, "Linkage mode", () => relay().mode === "linkage",
        (on) => setRelay({ mode: on ? "linkage" : "normal" }))),
    row("Sensors", "",
      ...Object.keys(door().sensors).map((sensor) =>
        toggle(`${id}-cut-${sensor}`, `Cut ${SENSORS[sensor][0].toLowerCase()}`,
          () => door().sensors[sensor].cut, (on) => set({ cut: { [sensor]: on } }))),
      door().sensors.door_contact && flag("chatter", "Chattering contact")));
  return updated(card, () => Object.assign(card.dataset, { released: door().released, open: door().open }));
}

export function doorTrouble(name) {
  const door = simulator.state.doors[name];
  const relay = simulator.state.boards[door.board].relays[door.relay];
  const cut = Object.values(door.sensors).some((wire) => wire.cut);
  return [door.jam && "jammed", relay.fault, relay.mode !== "normal" && relay.mode, cut && "cut wire", door.chatter && "chattering"]
    .filter(Boolean).join(", ");
}

// The words on its tile in the overview.
export function doorSummary(name) {
  const door = simulator.state.doors[name];
  if (door.open) return "open";
  return door.released ? "released" : "locked";
}
