// The list of stores, with those that need attention first.

import { list, may, now } from "./api.js";
import { badge, card, fill, h } from "./dom.js";
import { searchBox } from "./filters.js";
import { duration, joined, named, t } from "./language.js";
import { Feed, liveList } from "./live.js";
import { notice } from "./notices.js";
import { joinLink, personLink, storeLink } from "./store/links.js";

const MOST_ALARMS = 3;
// The kinds of `attention` that neither an alarm nor the store's presence shows.
const FLAGS = { openings_fail: "bad", differs: "bad", lockdown: "warn", hold_open: "warn", upgrade: "warn" };

export const alarmsOf = (store) => [
  ...store.alarms.map((alarm) => ({ alarm })),
  ...Object.entries(store.doors).flatMap(([door, state]) => state.alarms.map((alarm) => ({ alarm, door }))),
];

/** Online and offline are claimed only while they are known. */
export function presence(store, fresh) {
  if (!fresh || store.stale) return badge("unsure", t("stateUnknown"));
  if (store.online && store.not_answering) return badge("bad", t("attention.not_answering"));
  if (store.online) return badge("good", t("online"));
  if (store.last_seen === null) return badge("warn", t("neverSeen"));
  const seconds = now() - store.last_seen;
  return badge("bad", seconds < 60 ? t("offline") : t("offlineFor", duration(seconds)));
}

function row(store, fresh) {
  const alarms = [...new Set(alarmsOf(store).map(({ alarm }) => alarm))];
  const flags = [
    alarms.slice(0, MOST_ALARMS).map((alarm) => badge("bad", named("alarm", alarm))),
    alarms.length > MOST_ALARMS && badge("bad", `+${alarms.length - MOST_ALARMS}`),
    store.attention.map((name) => FLAGS[name] && badge(FLAGS[name], t(`attention.${name}`))),
    store.restoring && badge("warn", t("restoring", store.restoring.done, store.restoring.total)),
  ];
  const doors = Object.keys(store.doors).length;
  return h(
    "li",
    h(
      store.attention.length ? "a.store.attention" : "a.store",
      { href: storeLink(store.gateway) },
      h(
        "div",
        h("strong", store.name ?? store.gateway),
        h("small", joined(store.name && store.gateway, t(doors === 1 ? "oneDoor" : "doorCount", doors))),
        h("div.badges", flags),
      ),
      presence(store, fresh),
    ),
  );
}

function rows(stores, fresh) {
  const groupOf = (store) =>
    store.attention.length || store.restoring
      ? "needAttention"
      : fresh && !store.stale
        ? "inOrder"
        : "stateUnknown";
  return [
    stores.every((store) => store.stale) && h("li", notice("unsure", t("notHeard"), t("notHeardHint"))),
    ["needAttention", "stateUnknown", "inOrder"].map((group) => {
      const members = stores.filter((store) => groupOf(store) === group);
      return members.length > 0 && [h("li.heading", t(group)), members.map((store) => row(store, fresh))];
    }),
  ];
}

function joinRow(join) {
  const state = join.expired ? "joinExpired" : join.problem ? "joinStopped" : `join.${join.step}`;
  const name = h("div", h("strong", join.name ?? join.gateway), h("small", t("joining")));
  return h("li", h("a.store", { href: joinLink(join.gateway) }, name, badge("warn", t(state))));
}

/** The stores that wait for their Pi. */
function joinsCard(signal) {
  const rows = h("ul.rows.fades");
  const element = Object.assign(card(null, rows), { hidden: true });
  const draw = ({ items }) => {
    fill(rows, items.map(joinRow));
    element.hidden = !items.length;
  };
  new Feed(signal, () => list("/v1/joins"), draw);
  return element;
}

export function storesView({ signal }) {
  const input = searchBox("searchStores");
  const query = () => ({ order: "attention", q: input.value.normalize("NFKC").trim() });
  const stores = liveList(signal, "/v1/gateways", query, rows, () => t(input.value ? "noMatch" : "noStores"));
  const people = h("a.button", t("findCustomer"));
  const linkPeople = () => (people.href = personLink(input.value.trim(), "people"));
  linkPeople();
  input.oninput = () => {
    linkPeople();
    stores.refresh();
  };
  return h(
    "div.medium",
    h("div.toolbar", input, may("admin") && h("a.button", { href: "#at=add" }, t("addStore"))),
    people,
    card(null, stores.element),
    may("admin") && joinsCard(signal),
  );
}
