// A store's doors as they are now, and the buttons that move them.

import { may, path, post } from "../api.js";
import { ask } from "../dialog.js";
import { badge, button, card, field, fill, h, select } from "../dom.js";
import { searchBox } from "../filters.js";
import { doorName, duration, joined, moment, named, t } from "../language.js";
import { live } from "../live.js";
import { notice, noticeArea, sendWish } from "../notices.js";
import { release } from "./release.js";

const HOLDS_S = [60, 300, 900, 3600, 4 * 3600, 12 * 3600];
// Many strikes are rated for about a minute at a time.
const SAFE_HOLD_S = 60;
const SEARCH_FROM_DOORS = 7;
// A wall of lockers has hundreds.
const MOST_SHOWN = 20;
// The status follows a moment behind the result.
const STATUS_FOLLOWS_MS = 3000;
const USUAL = ["locked", "closed", "normal"];

/** It names the store again, because the wrong store is the likeliest mistake at night. */
export const question = (page, hint, ...more) => [
  h("p.place", joined(page.name, page.name !== page.gateway && page.gateway)),
  h("p", hint),
  more,
  (!page.known || page.store.not_answering) && notice("warn", t("mayNotArrive")),
];

function reading(kind, value, known) {
  const tone = !known || value === "unknown" ? "unsure" : USUAL.includes(value) ? "usual" : "warn";
  return h(`div.reading.${tone}`, h("small", t(kind)), h("strong", named(kind, known ? value : "unknown")));
}

/** The buttons for lockdown and resume, of one door or, without `door`, of them all. */
function modeButtons(page, area, door) {
  const route = door ? page.route + path`/doors/${door}` : page.route;
  const name = doorName(page.store, door);
  let last = null;
  const make = (action, label, kind) =>
    button(
      label,
      async () => {
        const title = door ? t(`ask.${action}`, name) : t(`askAll.${action}`);
        if (await ask(title, label, question(page, t(`hint.${action}`)), kind && "danger")) {
          const what = joined(t(`action.${action}`), name);
          const sending = sendWish(page.signal, area, what, () => post(`${route}/${action}`));
          last = { action, place: area.firstChild };
          await sending;
          live.refresh();
        }
      },
      kind,
    );
  const lockdown = make("lockdown", t(door ? "lockDown" : "lockDownAll"), "risky");
  const resume = make("resume", t(door ? "resume" : "resumeAll"));

  /** A confirmation goes when somebody else has undone it. */
  function update(modes) {
    [resume.hidden, lockdown.hidden] = [!canResume(page, modes), !canLockDown(page, modes)];
    if (!page.known || !last?.place.querySelector(".notice:is(.good, .plain)")) return;
    last.confirmedAt ??= Date.now();
    if ({ lockdown, resume }[last.action].hidden) last.confirmedAt = -Infinity;
    else if (Date.now() - last.confirmedAt > STATUS_FOLLOWS_MS) last.place.remove();
  }
  return { lockdown, resume, update };
}

// While the state is not known, a lockdown or a resume may be waiting, so both buttons are offered.
const canResume = (page, modes) =>
  !page.known || modes.some((mode) => ["lockdown", "hold_open"].includes(mode));
const canLockDown = (page, modes) => !page.known || modes.some((mode) => mode !== "lockdown");

function doorCard(page, door, more) {
  // The outcome of one action takes the place of the last one's.
  const [state, flags, area] = [h("div.stack"), h("div.badges.fades"), noticeArea()];
  const route = page.route + path`/doors/${door}`;
  const name = doorName(page.store, door);

  async function send(action, body) {
    open.disabled = hold.disabled = true;
    await release(page, area, `${route}/${action}`, body);
    open.disabled = hold.disabled = false;
  }
  const open = button(
    t("open"),
    async () => {
      if (await ask(t("ask.open", name), t("open"), question(page, t("hint.open")))) send("open", {});
    },
    "primary",
  );
  const hold = button(t("hold"), async () => {
    const length = select(
      HOLDS_S.map((seconds) => [seconds, duration(seconds)]),
      { value: "300" },
    );
    const heat = h("div");
    const warn = () => {
      const risky = length.value > SAFE_HOLD_S && !page.store.doors[door].continuous_duty;
      fill(heat, risky && notice("warn", t("hint.holdHeat")));
    };
    length.addEventListener("change", warn);
    warn();
    const content = question(page, t("hint.hold"), field(t("howLong"), length), heat);
    if (await ask(t("ask.hold", name), t("hold"), content)) {
      send("hold_open", { duration_s: Number(length.value) });
    }
  });
  const { lockdown, resume, update: updateModes } = modeButtons(page, area, door);
  const buttons = may("operator") && h("div.buttons", open, hold, lockdown, resume);

  function update() {
    const { lock, contact, mode, alarms } = page.store.doors[door];
    const last = [
      ["lock", lock],
      ["contact", contact],
      ["mode", mode],
    ].filter(([, value]) => value !== "unknown");
    fill(
      state,
      h(
        "div.readings",
        reading("lock", lock, page.known),
        reading("contact", contact, page.known),
        reading("mode", mode, page.known),
      ),
      page.known &&
        mode === "hold_open" &&
        h("p", page.holds.has(door) ? t("heldUntil", moment(page.holds.get(door))) : t("heldNoEnd")),
      !page.known &&
        last.length > 0 &&
        h("small", t("lastReported", joined(...last.map((each) => named(...each))))),
    );
    fill(
      flags,
      alarms.map((alarm) => badge("bad", named("alarm", alarm))),
    );
    updateModes([mode]);
  }
  const element = h(
    "section.card.door",
    { ariaLabel: name },
    h("div.title", h("h2", name), flags),
    state,
    buttons,
    h("div.stack.fades", area),
    more,
  );
  return { element, update };
}

/** `more(door)` may give something else to show on a door's card. */
export function doorsPanel(page, more) {
  const [cards, order, rest] = [new Map(), new Set(), h("small")];
  const [doors, area] = [h("div.stack"), noticeArea()];
  const search = searchBox("searchDoors");
  const { lockdown, resume, update: updateModes } = modeButtons(page, area);
  const wholeStore = card(t("wholeStore"), h("div.buttons", lockdown, resume), h("div.stack.fades", area));

  function update() {
    const states = page.store.doors;
    const names = Object.keys(states);
    // Those with an alarm come first, but a card never moves later: a finger may be on its way to it.
    [...names]
      .sort((a, b) => states[b].alarms.length - states[a].alarms.length)
      .forEach((name) => order.add(name));
    const words = search.value.normalize("NFKC").trim().toLowerCase();
    const matches = (name) => `${name} ${doorName(page.store, name)}`.toLowerCase().includes(words);
    const found = [...order].filter((name) => Object.hasOwn(states, name) && matches(name));
    const shown = found.slice(0, MOST_SHOWN).map((name) => {
      if (!cards.has(name)) cards.set(name, doorCard(page, name, more?.(name)));
      cards.get(name).update();
      return cards.get(name).element;
    });
    if (
      shown.length !== doors.children.length ||
      shown.some((each, index) => each !== doors.children[index])
    ) {
      doors.replaceChildren(...shown);
    }
    fill(rest, found.length > MOST_SHOWN && t("moreDoors", found.length - MOST_SHOWN));
    const modes = names.map((name) => states[name].mode);
    search.hidden = names.length < SEARCH_FROM_DOORS;
    wholeStore.hidden = names.length < 2 || !may("operator");
    updateModes(modes);
  }
  search.oninput = update;
  page.onUpdate.push(update);
  const many = Object.keys(page.store.doors).length >= SEARCH_FROM_DOORS;
  return h("div.stack", many ? [wholeStore, search, doors, rest] : [search, doors, rest, wholeStore]);
}
