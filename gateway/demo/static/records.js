// The steps of the last turn, and the gateway's events.
import { element } from "../chat/static/chat.js";
import { stopWatching } from "../sim/static/people.js";
import { byId, notice } from "./door.js";

const NOT_KNOWN = "No answer came, so it is not known whether a command was sent.";
let shownTurn, shownEvents;

function showNote(text, command = "") {
  byId("steps").replaceChildren();
  byId("stages").textContent = text;
  byId("command").textContent = command;
}

export function showWaiting() {
  shownTurn = null;
  showNote("Waiting for the answer…");
}

export async function showTurn(answer) {
  shownTurn = answer;
  // Only null says that no command was sent. A reply that was lost has no `door` at all.
  if (answer.door === undefined) return showNote(NOT_KNOWN);
  if (answer.door === null) showNote("No command to open was sent.");
  else {
    const stages = Object.entries(answer.door.timings_ms ?? {}).map(([stage, ms]) => `${stage} ${ms}`).join(", ");
    showNote(stages && `In the gateway (ms): ${stages}`, `Command id: ${answer.command_id}`);
  }
  const steps = await fetch(`api/steps/${answer.command_id}`).then((response) => response.json()).catch(() => []);
  if (shownTurn !== answer) return undefined;
  return byId("steps").replaceChildren(...steps.filter(({ step }) => step !== "reply").map(({ step, detail, ms }) => {
    const item = element("li", detail.match(/^(confirmed|failed|unknown|refused|rejected):/)?.[1] ?? "");
    const time = ms === null ? "" : `${ms.toFixed(1)} ms`;
    item.append(element("b", "", step), element("span", "ms", time), element("span", "detail", detail));
    return item;
  }));
}

export function drawEvents(events) {
  const key = JSON.stringify(events);
  if (key === shownEvents) return;
  const refused = events.findLast((each) => each.event === "presented" && each.reason && !shownEvents?.includes(JSON.stringify(each)));
  if (refused && shownEvents) {
    stopWatching();
    notice(`At the reader, the ${refused.via} got “${refused.outcome}”: ${refused.reason}.`);
  }
  shownEvents = key;
  byId("events").replaceChildren(...events.toReversed().map((event) => {
    const alarm = { true: "raised", false: "cleared" }[event.active];
    const details = [alarm, event.via, event.outcome, event.reason].filter(Boolean).join(", ");
    const item = element("li", event.active ? "failed" : event.outcome ?? "");
    item.append(element("span", "ms", new Date(1000 * event.iat).toLocaleTimeString("en-GB")),
      ` ${event.event}${details && `: ${details}`}`);
    return item;
  }));
}
