// The door as it really is, and what a person can do to it.
import { openingExpected, present } from "../sim/static/people.js";

const NOTICE_MS = 4000;
const EXIT_PRESS_MS = 800;
const DOOR = "doors/front";
const READER = "readers/entrance";

export const byId = (id) => document.getElementById(id);
const front = (site) => site.doors.front;
const main = (site) => site.boards.main;
const forced = (site) => front(site).open && site.changes.findLast(({ kind }) => kind === "door")?.cause === "force";

// For each switch: where it is set, what sets it, and how the simulator's state shows it.
const FAULTS = {
  jam: [DOOR, (on) => ({ jam: on ? "locked" : null }), (site) => front(site).jam === "locked"],
  dead: ["boards/main/relays/1", (on) => ({ fault: on ? "dead" : null }), (site) => main(site).relays[1].fault === "dead"],
  lose: ["boards/main", (on) => (on ? { silent_after_next_pulse: true } : { silent: false }),
    (site) => main(site).silent || main(site).silent_after_next_pulse],
  power: ["boards/main", (on) => ({ power: !on }), (site) => !main(site).power],
  fire: ["site", (fire) => ({ fire }), (site) => site.fire],
  reader: [READER, (on) => ({ plugged: !on }), (site) => !site.readers.entrance.plugged],
};
let latest, pin, wantsForce, leavingSince, noticeTimer;
let unfinished = 0;

function setText(id, text) {
  if (byId(id).textContent !== String(text)) byId(id).textContent = text;
}

export function notice(text) {
  Object.assign(byId("notice"), { textContent: text, hidden: false });
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => { byId("notice").hidden = true; }, NOTICE_MS);
}

export function drawDoor(site, demo) {
  const door = front(site);
  const alarms = demo.broker ? site.gateway.alarms : null;
  latest = site;
  pin = demo.pin;
  byId("lost").hidden = true;
  byId("controls").disabled = false;
  byId("scene").className = `${door.released ? "released" : "locked"} ${door.open ? "open" : ""}`;
  setText("lock", door.released ? "released" : "locked");
  setText("contact", door.open ? "open" : "closed");
  setText("relay", main(site).relays[1].on ? "on" : "off");
  setText("pulses", door.pulses);
  setText("alarms", alarms ? alarms.join(", ") || "none" : "not known: the cloud cannot hear the store");
  byId("alarms").className = alarms?.length ? "active" : "";
  setText("push", door.open ? "Close the door" : "Push the door");
  setText("pin", `Type the PIN ${pin}`);
  byId("pin").hidden = !pin;
  setText("force-note", wantsForce ? "waits until no opening is expected" : "forced_open");
  if (unfinished) return; // A state that was read before a switch was set would flip the switch back.
  for (const [id, [, , isOn]] of Object.entries(FAULTS)) byId(id).checked = isOn(site);
  byId("broker").checked = !demo.broker;
  byId("force").checked = wantsForce || forced(site);
}

// The steps that wait for the door. Call it after drawing, so that the page has shown what they waited for.
export async function actWhenDue(connection) {
  const { open, released, jam, exit } = front(latest);
  if (Date.now() - leavingSince > EXIT_PRESS_MS && (released || jam || !exit)) {
    leavingSince = undefined;
    for (const body of [{ action: "push" }, { exit: false }]) await connection.request(`sim/api/${DOOR}`, body);
    if (!released) notice("The lock did not release, so the door did not open.");
  }
  // The gateway must be able to see a forced door, and must not take it for a normal opening.
  if (!wantsForce || main(latest).silent || !main(latest).power || (!open && openingExpected(latest, "front"))) return;
  await connection.request(`sim/api/${DOOR}`, { action: open ? "close" : "force" });
  wantsForce = open;
}

export function drawUnknown() {
  byId("lost").hidden = false;
  byId("controls").disabled = true;
  byId("scene").className = "unknown";
  byId("alarms").className = "";
  for (const id of ["lock", "contact", "relay", "pulses", "alarms"]) setText(id, "?");
}

export function connectControls(connection) {
  const post = (path, body) => connection.request(`sim/api/${path}`, body);
  const on = (id, work) => byId(id).addEventListener("click", async ({ target: { checked } }) => {
    unfinished++;
    await connection.inTurn(() => work(checked));
    unfinished--;
  });
  const push = async () => {
    if (!front(await post(DOOR, { action: "push" })).open) notice("The door is locked, so it did not open.");
  };
  const use = (body) => present("entrance", body, { send: (code) => post(READER, code), state: () => latest, notice });
  for (const [id, [path, body]] of Object.entries(FAULTS)) on(id, (checked) => post(path, body(checked)));
  on("broker", (checked) => connection.request("api/broker", { running: !checked }, "PUT"));
  on("push", () => (front(latest).open ? post(DOOR, { action: "close" }) : push()));
  on("pin", () => use({ pin }));
  on("leave", async () => {
    await post(DOOR, { exit: true });
    leavingSince = Date.now();
  });
  on("force", (checked) => {
    wantsForce = checked;
    return checked || post(DOOR, { action: "close" });
  });
  on("scan", () => {
    const token = [...document.querySelectorAll("#log .pass")].at(-1)?.dataset.token;
    return token ? use({ scan: token }) : notice("The chat shows no pass. Stop the broker, then ask to open the door.");
  });
}
