// The page is built once and then only updated, so that a button never moves under the pointer.
const POLL_MS = 150;
const SENSORS = {
  lock_sensor: ["Lock sensor", "locked", "released"],
  door_contact: ["Door contact", "closed", "open"],
  exit_button: ["Exit button", "idle", "pressed"],
  override: ["Key switch", "idle", "active"],
};
const JAMS = { locked: "Jam locked", released: "Jam released", after_release: "Jam once released" };
const REPLY_FAULTS = {
  lost_request: "Lose request", lost_reply: "Lose reply", late_reply: "Late reply",
  corrupt_reply: "Corrupt reply", split_reply: "Split reply", garbage: "Garbage",
};
const CHANGES = {
  relay: ["off", "on"], lock: ["relocked", "released"], door: ["closed", "opened"],
  exit: ["exit button let go", "exit button pressed"], override: ["key switch off", "key switch on"],
  fire: ["fire alarm off", "fire alarm on"],
};

const byId = (id) => document.getElementById(id);
const route = (...parts) => parts.map(encodeURIComponent).join("/");
let state, layout, shownChanges, noticeTimer;
let updates = [];
let queue = Promise.resolve();

function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    node.setAttribute(name === "test" ? "data-testid" : name, value);
  }
  node.append(...children);
  return node;
}

function setText(node, text) {
  if (node.textContent !== String(text)) node.textContent = node.dataset.value = text;
}

function live(tag, attributes, text) {
  const node = element(tag, attributes);
  updates.push(() => setText(node, text()));
  return node;
}

function button(test, label, click) {
  const node = element("button", { test, type: "button" }, label);
  node.addEventListener("click", () => inTurn(click));
  return node;
}

function toggle(test, label, isOn, set) {
  const node = button(test, label, () => set(!isOn()));
  updates.push(() => node.setAttribute("aria-pressed", isOn()));
  return node;
}

function choice(test, label, options) {
  const items = Object.entries(options).map(([value, text]) => element("option", { value }, text));
  return element("select", { test, "aria-label": label }, ...items);
}

function row(label, tone, ...items) {
  const shown = items.filter(Boolean);
  if (!shown.length) return "";
  return element("div", { class: "row" },
    element("small", {}, label), element("div", { class: `buttons ${tone}` }, ...shown));
}

function notice(text) {
  Object.assign(byId("notice"), { textContent: text, hidden: false });
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => { byId("notice").hidden = true; }, 3000);
}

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

function doorCard(name) {
  const id = `door-${name}`;
  const door = () => state.doors[name];
  const relay = () => state.boards[door().board].relays[door().relay];
  const set = (body) => post(route("doors", name), body);
  const setRelay = (body) => post(route("boards", door().board, "relays", door().relay), body);
  const flag = (field, label) => toggle(`${id}-${field}`, label, () => door()[field], (on) => set({ [field]: on }));
  const relayFault = (fault, label) =>
    toggle(`${id}-${fault}`, label, () => relay().fault === fault, (on) => setRelay({ fault: on ? fault : null }));
  const push = async () => {
    await set({ action: "push" });
    if (!door().open) notice(`${name} is locked, so it did not open.`);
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
      button(`${id}-force`, "Force open", () => set({ action: "force" })),
      flag("exit", "Hold exit button"),
      flag("override", "Key switch")),
    row("Lock", "", ...Object.entries(JAMS).map(([jam, label]) =>
      toggle(`${id}-jam-${jam}`, label, () => door().jam === jam, (on) => set({ jam: on ? jam : null })))),
    row("Relay", "",
      toggle(`${id}-relay`, "On from outside", () => relay().on, (on) => setRelay({ on })),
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
  updates.push(() => Object.assign(card.dataset, { released: door().released, open: door().open }));
  return card;
}

function exchangeRows(id, name, board, bus) {
  const set = (body) => post(route("boards", name), body);
  const setBus = (body) => post(route("buses", board().bus), body);
  const count = choice(`${id}-count`, "How many", { "": "until cleared", once: "once", thrice: "three times" });
  const only = choice(`${id}-only`, "Which", { "": "any request", writes: "writes only", reads: "reads only" });
  const setFault = (fault, active) => post(route("boards", name, "faults", fault),
    { active, count: { once: 1, thrice: 3 }[count.value], only: only.value || null });
  return [
    row("Board", "",
      toggle(`${id}-silent`, "Silence", () => board().silent, (on) => set({ silent: on })),
      toggle(`${id}-silent-after-pulse`, "Silence after next pulse", () => board().silent_after_next_pulse,
        (on) => set(on ? { silent_after_next_pulse: true } : { silent: board().silent })),
      toggle(`${id}-power-off`, "Power off", () => !board().power, (on) => set({ power: !on })),
      button(`${id}-power-cycle`, "Power cycle", () => set({ power_cycle_s: 1 }))),
    row("Cable", "",
      toggle(`${id}-unplug`, "Unplug", () => !bus().plugged, (on) => setBus({ plugged: !on })),
      toggle(`${id}-echo`, "Local echo", () => bus().echo, (on) => setBus({ echo: on }))),
    row("Frames", "", ...Object.entries(REPLY_FAULTS).map(([fault, label]) =>
      toggle(`${id}-${fault}`, label, () => fault in board().faults, (on) => setFault(fault, on))), count, only),
  ];
}

function boardCard(name) {
  const id = `board-${name}`;
  const board = () => state.boards[name];
  const bus = () => state.buses[board().bus];
  const health = () => {
    if (!bus().plugged) return "unplugged";
    if (!board().power) return "no power";
    return board().silent ? "silent" : "answering";
  };
  const lamp = (number) => {
    const node = element("span", { class: "lamp", test: `${id}-input-${number}` }, number);
    updates.push(() => {
      node.dataset.on = board().inputs[number];
      node.title = `Input ${number} is ${board().inputs[number] ? "on" : "off"}`;
    });
    return node;
  };
  const about = () => `${board().kind}${board().unit ? `, unit ${board().unit}` : ""}, bus ${board().bus}`;
  return element("section", { class: "card", test: id },
    element("h2", {}, name, live("small", {}, about)),
    element("div", { class: "buttons" },
      live("span", { class: "badge", test: `${id}-health` }, health),
      live("small", { test: `${id}-traffic` }, () => `${board().reads} reads, ${board().writes} writes`)),
    row("Relays", "channels", ...Object.keys(board().relays).map((number) =>
      toggle(`${id}-relay-${number}`, number, () => board().relays[number].on,
        (on) => post(route("boards", name, "relays", number), { on })))),
    row("Inputs", "", ...Object.keys(board().inputs).map(lamp)),
    ...(board().kind === "gpio" ? [] : exchangeRows(id, name, board, bus)));
}

function showChanges() {
  const key = JSON.stringify(state.changes);
  if (key === shownChanges) return;
  shownChanges = key;
  byId("changes").replaceChildren(...[...state.changes].reverse().map((change) => {
    const at = new Date(Date.now() - 1000 * (state.time - change.time));
    const time = at.toLocaleTimeString("en-GB", { hour: "2-digit", minute: "2-digit", second: "2-digit",
      fractionalSecondDigits: 1 });
    const what = (change.relay === null ? "" : `relay ${change.relay} `) + CHANGES[change.kind][+change.active];
    return element("li", {}, element("small", {}, time),
      `${change.name}: ${what}${change.cause ? ` by ${change.cause}` : ""}`);
  }));
}

function show(next) {
  state = next;
  const shape = JSON.stringify([
    Object.entries(state.doors).map(([name, d]) => [name, d.board, d.relay, d.lock, Object.keys(d.sensors)]),
    Object.entries(state.boards).map(([name, b]) => [name, b.kind, Object.keys(b.relays), Object.keys(b.inputs)]),
  ]);
  if (shape !== layout) {
    layout = shape;
    updates = [];
    byId("site").replaceChildren(
      toggle("fire", "Fire alarm", () => state.fire, (fire) => post("site", { fire })),
      button("clear", "Clear all faults", () => post("site", { clear: true })));
    byId("doors").replaceChildren(...Object.keys(state.doors).map(doorCard));
    byId("boards").replaceChildren(...Object.keys(state.boards).map(boardCard));
  }
  updates.forEach((update) => update());
  showChanges();
}

async function call(path, options) {
  const response = await fetch(`api/${path}`, { ...options, signal: AbortSignal.timeout(10000) });
  const body = await response.json();
  if (response.ok) show(body);
  else notice(body.detail);
}

function post(path, body) {
  return call(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
}

// One request at a time: clicks apply in order, and an old poll cannot overwrite a newer answer.
function inTurn(work) {
  const connected = (ok) => {
    setText(byId("connection"), ok ? "live" : "offline");
    document.body.classList.toggle("stale", !ok);
  };
  queue = queue.then(work).then(() => connected(true), () => connected(false));
  return queue;
}

async function poll() {
  await inTurn(() => call("state"));
  setTimeout(poll, POLL_MS);
}

poll();
