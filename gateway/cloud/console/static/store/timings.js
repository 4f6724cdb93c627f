// Editing the settings of a door that may be changed from afar.

import { list, post } from "../api.js";
import { ask } from "../dialog.js";
import { card, field, form, h, select } from "../dom.js";
import { keep } from "../kept.js";
import { doorName, joined, t } from "../language.js";
import { attempt, notice, noticeArea, readError, sendWish } from "../notices.js";
import { question } from "./doors.js";
import { report } from "./reports.js";

const KEYS = ["pulse_s", "held_open_s", "forced_alarm", "lock_travel_s", "relock_s", "max_opens_per_minute"];

/** `configure` replaces all remote settings, so an edit starts from the newest: waiting, or in the store. */
async function read(page) {
  const waiting = await list(
    "/v1/wishes",
    { gateway: page.gateway, action: "configure", state: "pending" },
    1,
  );
  const pages = await report(page, "config");
  const inForce = Object.assign({}, ...pages.map((each) => each.settings.doors));
  const { ignored, remote_settings: stored } = pages[0];
  const accepted = ignored.length ? onlyThoseInForce(stored.doors, inForce) : stored?.doors;
  const remote = waiting.items.length ? waiting.items[0].content.settings.doors : accepted;
  return { remote: remote ?? {}, inForce, ignored, stored: stored?.doors ?? {} };
}

/** The store would refuse the whole change for one value that its file no longer allows. */
function onlyThoseInForce(doors, inForce) {
  const kept = ([door, values]) => [
    door,
    Object.fromEntries(Object.entries(values).filter(([key, value]) => inForce[door][key] === value)),
  ];
  const present = Object.entries(doors).filter(([door]) => door in inForce);
  return Object.fromEntries(present.map(kept));
}

const inWords = (value) =>
  value === undefined ? t("asInFile") : value === true ? t("on") : value === false ? t("off") : value;

/** `read` gives undefined for a setting that is left to the store's file. */
function setting(door, key, remote, inForce) {
  const hint = t("inForce", inWords(inForce));
  if (key === "forced_alarm") {
    const choice = select(
      [
        ["", t("asInFile")],
        [true, t("on")],
        [false, t("off")],
      ],
      { value: String(remote ?? "") },
    );
    return {
      element: field(t(key), keep(`${key} ${door}`, choice), hint),
      read: () => (choice.value ? choice.value === "true" : undefined),
    };
  }
  const step = key === "max_opens_per_minute" ? 1 : "any";
  const value = remote === undefined ? "" : Number(remote);
  const input = h("input", {
    type: "number",
    inputMode: "decimal",
    min: 0,
    step,
    value,
    placeholder: t("asInFile"),
  });
  const isOff = () => key === "held_open_s" && input.valueAsNumber === 0;
  return {
    element: field(t(key), keep(`${key} ${door}`, input), hint),
    read: () => (input.value ? !isOff() && input.valueAsNumber : undefined),
  };
}

export function timingsCard(page, door) {
  const [body, loading, area] = [h("div.stack"), noticeArea(), noticeArea()];
  const name = doorName(page.store, door);

  async function save(settings) {
    const values = Object.fromEntries(KEYS.map((key, index) => [key, settings[index].read()]));
    const lines = h(
      "div",
      KEYS.map((key) => h("p", joined(t(key), String(inWords(values[key]))))),
    );
    if (!(await ask(t("ask.timings", name), t("save"), question(page, t("hint.timings"), lines)))) return;
    await attempt(
      area,
      async () => {
        const { remote, stored } = await read(page);
        const doors = { ...remote, [door]: values };
        // The service keeps another sender's value until a null removes it.
        for (const [name, held] of Object.entries(stored)) {
          for (const key of Object.keys(held)) (doors[name] ??= {})[key] ??= null;
        }
        const send = () => post(`${page.route}/configure`, { settings: { doors } });
        await sendWish(page.signal, area, joined(t("action.configure"), name), send);
      },
      readError,
    );
    // After a refusal, what was typed stays so that it can be put right.
    if (area.querySelector(".notice.good")) await load();
  }

  const load = () =>
    attempt(
      loading,
      async () => {
        const { remote, inForce, ignored } = await read(page);
        const settings = KEYS.map((key) => setting(door, key, remote[door]?.[key], inForce[door]?.[key]));
        body.replaceChildren(
          h(
            "div.stack",
            ignored.length > 0 &&
              notice("warn", t("alarm.setting_ignored"), ignored, t("savingDropsIgnored")),
            form(
              t("saveTimings"),
              () => save(settings),
              settings.map((each) => each.element),
            ),
          ),
        );
      },
      readError,
    );

  load();
  return card(t("timingsTitle"), h("p.note", t("timingsHint")), loading, body, area);
}
