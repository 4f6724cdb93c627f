// Giving a new member of staff, or a known person, a PIN or a card with no end.

import { Refused, get, list, newKey, now, path, put } from "./api.js";
import { card, exactInput, field, fill, form, h, select } from "./dom.js";
import { drafts, keep } from "./kept.js";
import { doorName, t, timeZone } from "./language.js";
import { attempt, noticeArea, readError } from "./notices.js";
import { nameOf } from "./people.js";
import { weeklyEditor } from "./store/hours.js";
import { personLink } from "./store/links.js";

export function staffView({ parts: [known] }) {
  // After a lost answer, the same form gives the same person and PIN, and not a second one.
  if (!drafts.has("id"))
    drafts.set("id", `staff-${Number(newKey().split("-")[0]).toString(36)}${Date.now().toString(36)}`);
  const [booking, customer] = [drafts.get("id"), known || drafts.get("id")];
  const name = keep("name", h("input", { required: true, maxLength: 100, autocomplete: "off" }));
  const phone = keep("phone", exactInput({ type: "tel", maxLength: 40 }));
  const kind = keep("kind", select(["pin", "card"].map((each) => [each, t(`kind.${each}`)])));
  const number = keep("number", exactInput({ inputMode: "decimal", maxLength: 100 }));
  const numberField = field(t("cardNumber"), number);
  const weekly = weeklyEditor(drafts.get("weekly")?.() ?? []);
  drafts.set("weekly", weekly.read);
  const [heading, body, doors, zone, area] = [
    h("h1", t(known ? "giveAccess" : "addStaff")),
    h("div"),
    h("div.days.doors"),
    h("small"),
    noticeArea(),
  ];
  const chosenDoors = () => [...doors.querySelectorAll(":checked")].map((box) => box.value);
  let store;

  kind.onchange = () => {
    number.required = kind.value === "card";
    numberField.hidden = !number.required;
  };
  kind.onchange();

  async function save() {
    const hours = { time_zone: store.time_zone ?? timeZone, weekly: weekly.read() };
    if (!chosenDoors().length) throw new Refused({ reason: "no_doors" });
    if (hours.weekly.some(({ days }) => !days.length)) throw new Refused({ reason: "no_days" });
    // The person comes first, so that no code ever works for somebody who cannot be found by name.
    if (!known)
      await put(path`/v1/customers/${customer}`, {
        name: name.value.trim(),
        phone: phone.value.trim() || null,
      });
    await put(path`/v1/bookings/${booking}`, {
      customer,
      gateway: store.gateway,
      doors: chosenDoors(),
      starts_at: Math.floor(now()),
      ends_at: null,
      hours: hours.weekly.length ? hours : null,
      ...(kind.value === "pin" ? { pin: true } : { card: number.value.normalize("NFKC") }),
    });
    location.replace(personLink(customer));
  }

  async function load() {
    if (known) heading.append(`: ${nameOf(await get(path`/v1/customers/${known}`))}`);
    const { items: stores } = await list("/v1/gateways");
    if (!stores.length) return fill(body, h("p.empty", t("noStores")));
    const choice = keep("store", select(stores.map((each) => [each.gateway, each.name ?? each.gateway])));
    function showDoors(chosen) {
      store = stores.find((each) => each.gateway === choice.value) ?? stores[0];
      const box = (door) => h("input", { type: "checkbox", value: door, checked: chosen.includes(door) });
      doors.replaceChildren(
        ...Object.keys(store.doors).map((door) => h("label", box(door), doorName(store, door))),
      );
      fill(zone, t("staffHoursHint"), " ", t("inTimeZone", store.time_zone ?? timeZone));
    }
    showDoors(drafts.get("doors")?.() ?? []);
    drafts.set("doors", chosenDoors);
    choice.onchange = () => showDoors([]);
    body.append(
      form(
        t("giveAccess"),
        () => attempt(area, save),
        !known && [field(t("personName"), name), field(t("phone"), phone)],
        field(t("store"), choice),
        h("div.field", { role: "group", ariaLabel: t("field.doors") }, h("span", t("field.doors")), doors),
        field(t("kind"), kind),
        numberField,
        weekly.element,
        zone,
      ),
    );
  }
  attempt(area, load, readError);
  return h("div.narrow", card(null, heading, body, area));
}
