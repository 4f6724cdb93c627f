// Finding a person, their bookings and entries, and ending their access.

import { get, may, now, path, post, remove } from "./api.js";
import { ask } from "./dialog.js";
import { button, card, fill, h } from "./dom.js";
import { searchBox } from "./filters.js";
import { dateTime, doorName, joined, named, t } from "./language.js";
import { Feed, live, liveList } from "./live.js";
import { attempt, noticeArea } from "./notices.js";
import { stateBadge } from "./store/credentials.js";
import { hoursSummary } from "./store/hours.js";
import { personLink } from "./store/links.js";
import { timeline } from "./timeline.js";

export const nameOf = (person) => person.name ?? person.phone ?? person.customer;

/** History may name a person who was erased, or a store that was removed. */
const getIfThere = (route) =>
  get(route).catch((error) => (error.reason?.startsWith("unknown_") ? null : Promise.reject(error)));

export function peopleView({ signal, parts: [words = ""] }) {
  const input = searchBox("searchPeople");
  input.value ||= words;
  const row = (person) =>
    h(
      "li",
      h(
        "a.store",
        { href: personLink(person.customer) },
        h(
          "div",
          h("strong", nameOf(person)),
          h("small", joined(person.name && person.phone, person.customer)),
        ),
      ),
    );
  const people = liveList(
    signal,
    "/v1/customers",
    () => ({ q: input.value.trim() }),
    (items) => items.map(row),
    () => t(input.value ? "nobodyMatches" : "none"),
  );
  input.oninput = people.refresh;
  return h(
    "div.medium",
    h(
      "div.title",
      h("h1", t("people")),
      may("operator") && h("a.button", { href: "#at=staff" }, t("addStaff")),
    ),
    input,
    card(null, people.element),
    h("a.button", { href: "#at=timeline" }, t("timelineOfAll")),
  );
}

function bookingList(signal, customer, area) {
  // By id, the stores of these bookings, for their names and for whether they are heard.
  const stores = new Map();
  function storeOf(gateway) {
    if (!stores.has(gateway)) {
      stores.set(gateway, {});
      const load = () => getIfThere(path`/v1/gateways/${gateway}`);
      new Feed(signal, load, (store) => stores.set(gateway, store ?? {}), 10_000)
        .refresh()
        .then(bookings.refresh);
    }
    return stores.get(gateway);
  }
  function row(booking, fresh) {
    const { starts_at: from, ends_at: until, state } = booking;
    const store = storeOf(booking.gateway);
    const title = joined(
      store.name ?? booking.gateway,
      booking.doors.map((door) => doorName(store, door)).join(", "),
    );
    const known = fresh && store.online && !store.stale;
    const lasts = ["pending", "stored", "failed"].includes(state) && !(until && until < now());
    async function end() {
      if (
        !(await ask(
          t("ask.endBooking"),
          t("endBooking"),
          [h("p.place", title), h("p", t("hint.revoke"))],
          "danger",
        ))
      )
        return;
      await attempt(area, () => remove(path`/v1/bookings/${booking.booking}`));
      live.refresh();
    }
    return h(
      "li.entry",
      h(
        "div",
        h("strong", title),
        h("small", joined(booking.label, booking.booking)),
        h(
          "small",
          joined(t("validFrom", dateTime(from)), until ? t("validUntil", dateTime(until)) : t("noEnd")),
        ),
        booking.hours && hoursSummary(booking.hours),
        lasts &&
          h(
            "p",
            joined(
              booking.pin && `${t("via.pin")} ${booking.pin}`,
              booking.card && `${t("via.card")} ${booking.card}`,
            ),
          ),
        h(
          "div.badges",
          stateBadge({ known }, { ...booking, valid_from: from, valid_until: until }),
          h("small", named("reason", booking.reason)),
        ),
      ),
      lasts && may("operator") && button(t("endBooking"), end, "risky"),
    );
  }
  const bookings = liveList(
    signal,
    "/v1/bookings",
    () => ({ customer }),
    (items, fresh) => items.map((booking) => row(booking, fresh)),
    () => t("none"),
    5,
  );
  return bookings.element;
}

export function personView({ signal, parts: [customer = ""] }) {
  const route = path`/v1/customers/${customer}`;
  const [heading, area] = [h("div", h("h1", customer)), noticeArea()];
  let name = customer;
  async function endAll() {
    if (!(await ask(t("ask.endAll", name), t("endAll"), h("p", t("hint.endAll")), "danger"))) return;
    await attempt(area, () => post(`${route}/end_access`));
    live.refresh();
  }
  async function erase() {
    if (!(await ask(t("ask.erase", name), t("erase"), h("p", t("hint.erase")), "danger"))) return;
    await attempt(area, async () => {
      await remove(route);
      location.replace("#at=people");
    });
  }
  const give = h("a.button", { href: personLink(customer, "staff") }, t("giveAccess"));
  const actions = h("div.buttons", { hidden: true }, give, button(t("endAll"), endAll, "risky"));
  const erasing = h("div.buttons", { hidden: true }, button(t("erase"), erase, "risky"));
  new Feed(
    signal,
    () => getIfThere(route),
    (person) => {
      name = person ? nameOf(person) : customer;
      actions.hidden = erasing.hidden = !(person && may("operator"));
      const about = person
        ? h("small", joined(person.phone, customer))
        : h("p.note", t("problem.unknown_customer"));
      fill(heading, h("h1", name), about);
    },
  );
  return h(
    "div.medium",
    heading,
    actions,
    area,
    card(t("bookings"), bookingList(signal, customer, area)),
    timeline({ signal, customer }),
    erasing,
  );
}
