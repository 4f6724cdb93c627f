// Editing the hours in which a door stays unlocked.

import { Refused, list, path, post } from "../api.js";
import { ask } from "../dialog.js";
import { button, card, exactInput, field, fill, form, h } from "../dom.js";
import { drafts } from "../kept.js";
import { doorName, joined, t, timeZone } from "../language.js";
import { attempt, changeError, notice, noticeArea, readError, sendWish } from "../notices.js";
import { question } from "./doors.js";

const DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

/** The service also takes "9:00" and "24:00", but a time input does not. */
const timeInput = (time) =>
  h("input", {
    type: "time",
    required: true,
    value: time && time.padStart(5, "0").replace("24:00", "00:00"),
  });

/** Rows that the user can add and remove. `make` turns a value into an `element` and its `read`. */
function repeated(values, make, addLabel, blank) {
  const [rows, element] = [new Set(), h("div.stack")];
  function add(value) {
    const row = make(value);
    const box = h(
      "div.repeated",
      row.element,
      button(t("remove"), () => rows.delete(row) && box.remove(), "plain"),
    );
    rows.add(row);
    element.append(box);
  }
  values.forEach(add);
  return {
    element: [element, button(addLabel, () => add(blank))],
    read: () => [...rows].map((row) => row.read()),
  };
}

function windowRow(window) {
  const boxes = DAYS.map((day) =>
    h("input", { type: "checkbox", value: day, checked: window.days.includes(day) }),
  );
  const [from, to] = [timeInput(window.from), timeInput(window.to)];
  return {
    element: [
      h(
        "div.days",
        boxes.map((box) => h("label", box, t(`day.${box.value}`))),
      ),
      h("div.pair", field(t("from"), from), field(t("until"), to)),
    ],
    read: () => ({
      days: boxes.filter((box) => box.checked).map((box) => box.value),
      from: from.value,
      to: to.value === "00:00" ? "24:00" : to.value,
    }),
  };
}

export const weeklyEditor = (weekly) =>
  repeated(weekly, windowRow, t("addHours"), { days: DAYS.slice(0, 5), from: "09:00", to: "18:00" });

function closedRow(value) {
  const date = h("input", { type: "date", required: true, value });
  return { element: field(t("closedOn"), date), read: () => date.value };
}

export const hoursSummary = (hours) =>
  h(
    "div",
    hours.weekly.map(({ days, from, to }) =>
      h(
        "p",
        joined(days.map((day) => t(`day.${day}`)).join(" "), `${from}–${to}`, to < from && t("overnight")),
      ),
    ),
    hours.closed?.length > 0 && h("p", joined(t("closedOn"), ...hours.closed)),
    h("small", t("inTimeZone", hours.time_zone)),
  );

function editor(page, door, stored, area) {
  const hours = drafts.get(`hours ${door}`)?.() ?? stored;
  const zone = exactInput({ required: true, value: hours?.time_zone ?? page.store.time_zone ?? timeZone });
  const zones = h(
    "datalist",
    { id: "zones" },
    Intl.supportedValuesOf("timeZone").map((name) => h("option", name)),
  );
  zone.setAttribute("list", zones.id);
  const weekly = weeklyEditor(hours?.weekly ?? []);
  const closed = repeated(hours?.closed ?? [], closedRow, t("addClosedDay"), "");
  const read = () => ({ time_zone: zone.value.trim(), weekly: weekly.read(), closed: closed.read() });
  drafts.set(`hours ${door}`, read);

  async function save() {
    const [edited, name] = [read(), doorName(page.store, door)];
    if (edited.weekly.some(({ days }) => !days.length))
      return fill(area, changeError(new Refused({ reason: "no_days" })));
    const some = edited.weekly.length > 0;
    const body = some
      ? question(page, t("hint.hours"), hoursSummary(edited))
      : question(page, t("hint.noHours"));
    if (!(await ask(t("ask.hours", name), t("save"), body))) return;
    const send = () => post(page.route + path`/doors/${door}/set_schedule`, { hours: some ? edited : null });
    await sendWish(page.signal, area, joined(t("action.set_schedule"), name), send);
  }
  return form(t("saveHours"), save, weekly.element, closed.element, field(t("timeZone"), zone), zones);
}

export function hoursCard(page, door) {
  const [body, area] = [h("div.stack"), noticeArea()];
  attempt(
    area,
    async () => {
      const { items } = await list("/v1/wishes", { gateway: page.gateway, door, action: "set_schedule" });
      const latest = items.find((wish) => ["pending", "stored"].includes(wish.state));
      const setElsewhere = page.store.doors[door].schedule_version > (latest?.version ?? 0);
      const hours = setElsewhere ? null : latest?.content.hours;
      fill(body, setElsewhere && notice("warn", t("hoursSetElsewhere")), editor(page, door, hours, area));
    },
    readError,
  );
  return card(t("hoursTitle"), h("p.note", t("hoursHint")), body, area);
}
