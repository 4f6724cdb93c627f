// Says why nothing follows from what a person did. The demo's page uses it too.
const REPEAT_MS = 3200;
const RELEASE_WITHIN_MS = 2000;
// For so many seconds after each kind of change, a gateway with default settings expects the door to open.
const EXPECTED_S = { exit: 5, override: 5, fire: 2.5, relay: 2, lock: 2, door: 1.5 };
const presentedAt = new Map();
const typed = new Map(); // by reader: the digits since its last * or #
let watching;

// For a page that has learnt the outcome itself.
export const stopWatching = () => clearTimeout(watching);

// Whether a gateway would take an opening now for a normal one.
export function openingExpected({ doors, fire, changes, time }, name) {
  const { released, exit, override, board, relay } = doors[name];
  const concerns = (each) => each.kind === "fire" || each.name === name || (each.name === board && each.relay === relay);
  return fire || released || exit || override
    || changes.some((each) => concerns(each) && time - each.time < EXPECTED_S[each.kind]);
}

// `send` posts `body` to the reader. `state` gives the simulator's latest state.
export async function present(name, body, { send, state, notice }) {
  const digits = typed.get(name) ?? "";
  const code = JSON.stringify([name, body.keys === "#" ? { pin: digits } : body]);
  const repeated = Date.now() - presentedAt.get(code) < REPEAT_MS;
  if (body.keys && !repeated) typed.set(name, "*#".includes(body.keys) ? "" : digits + body.keys);
  if (repeated) {
    stopWatching();
    return notice("Not sent: within 3 s, a gateway takes the same code for one that is still held there. Tap again in a moment.");
  }
  const releases = () => Object.values(state().doors).reduce((sum, door) => sum + door.releases, 0);
  const before = releases();
  if (!(await send(body)).readers[name].plugged) return notice(`${name} is unplugged, so it sent nothing.`);
  if (body.keys && body.keys !== "#") return undefined;
  presentedAt.set(code, Date.now());
  stopWatching();
  watching = setTimeout(() => {
    if (releases() === before) notice(`No lock has released for the code at ${name}. The gateway's events say why.`);
  }, RELEASE_WITHIN_MS);
  return notice(`Presented at ${name}.`);
}
