import { element, startChat } from "../chat/static/chat.js";

const POLL_MS = 150;
const byId = (id) => document.getElementById(id);
const get = async (path) => (await fetch(path)).json();

// For each switch: where it is set, what sets it, and how the simulator's state shows it.
const FAULTS = {
  jam: ["doors/front", (on) => ({ jam: on ? "locked" : null }), (door) => door.jam === "locked"],
  dead: ["boards/main/relays/1", (on) => ({ fault: on ? "dead" : null }), (_, board) => board.relays[1].fault === "dead"],
  lose: ["boards/main", (on) => (on ? { silent_after_next_pulse: true } : { silent: false }),
    (_, board) => board.silent || board.silent_after_next_pulse],
  power: ["boards/main", (on) => ({ power: !on }), (_, board) => !board.power],
};
let changing = 0;
let changes = 0;
let doorOpen = false;

function draw(state) {
  const door = state.doors.front;
  const board = state.boards.main;
  doorOpen = door.open;
  byId("scene").className = `${door.released ? "released" : ""} ${door.open ? "open" : ""}`;
  byId("lock").textContent = door.released ? "released" : "locked";
  byId("relay").textContent = board.relays[1].on ? "on" : "off";
  byId("pulses").textContent = door.pulses;
  byId("push").textContent = door.open ? "Close the door" : "Push the door";
  for (const [id, [, , isOn]] of Object.entries(FAULTS)) byId(id).checked = isOn(door, board);
}

async function change(path, body) {
  changing++;
  try {
    await fetch(`sim/api/${path}`, {
      method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body),
    });
  } finally {
    changing--;
    changes++;
  }
}

async function follow() {
  const before = changes;
  try {
    const state = await get("sim/api/state");
    // A state read before a switch was set would flip the switch back.
    if (!changing && before === changes) draw(state);
  } catch {
    byId("lock").textContent = byId("relay").textContent = "?";
  }
  setTimeout(follow, POLL_MS);
}

async function showSteps(answer) {
  const steps = answer.command_id ? await get(`api/steps/${answer.command_id}`) : [];
  byId("steps").replaceChildren(...steps.filter(({ step }) => step !== "reply").map(({ step, detail, ms }) => {
    const item = element("li", detail.match(/^(confirmed|failed|unknown|refused|rejected):/)?.[1] ?? "");
    const time = ms === null ? "" : `${ms.toFixed(1)} ms`;
    item.append(element("b", "", step), element("span", "ms", time), element("span", "detail", detail));
    return item;
  }));
  const stages = Object.entries(answer.door?.timings_ms ?? {}).map(([stage, ms]) => `${stage} ${ms}`);
  byId("stages").textContent = answer.door ? `In the gateway (ms): ${stages.join(", ")}` : "No command to open was sent.";
  byId("command").textContent = answer.door ? `Command id: ${answer.command_id}` : "";
}

for (const [id, [path, body]] of Object.entries(FAULTS)) {
  byId(id).addEventListener("change", (event) => change(path, body(event.target.checked)));
}
byId("push").addEventListener("click", () => change("doors/front", { action: doorOpen ? "close" : "push" }));
const send = startChat("chat/", (await get("api/token")).token, showSteps);
for (const button of byId("suggestions").children) button.addEventListener("click", () => send(button.textContent));
follow();
