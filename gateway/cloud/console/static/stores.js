// The list of stores, with those that need attention first.

import { may, now } from "./api.js";
import { badge, card, exactInput, h } from "./dom.js";
import { duration, joined, named, t } from "./language.js";
import { liveList } from "./live.js";
import { notice } from "./notices.js";
import { storeLink } from "./store/links.js";

const MOST_ALARMS = 3;
let search = "";

export const alarmsOf = (store) => [
  ...store.alarms.map((alarm) => ({ alarm })),
  ...Object.entries(store.doors).flatMap(([door, state]) => state.alarms.map((alarm) => ({ alarm, door }))),
];

/** Online and offline are claimed only while they are known. */
export function presence(store, fresh) {
  if (!fresh || store.stale) return badge("unsure", t("stateUnknown"));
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
    store.attention.includes("openings_fail") && badge("bad", t("openingsFail")),
    store.attention.includes("lockdown") && badge("warn", t("mode.lockdown")),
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
  const known = fresh && !stores[0].stale;
  const group = (title, members) =>
    members.length > 0 && [h("li.heading", title), members.map((s) => row(s, fresh))];
  return [
    stores[0].stale && h("li", notice("unsure", t("noBroker"), t("noBrokerHint"))),
    group(
      t("needAttention"),
      stores.filter((store) => store.attention.length),
    ),
    group(
      t(known ? "inOrder" : "otherStores"),
      stores.filter((store) => !store.attention.length),
    ),
  ];
}

export function storesView({ signal }) {
  const input = exactInput({ type: "search", value: search, maxLength: 256, placeholder: t("searchStores") });
  input.ariaLabel = input.placeholder;
  const query = () => ({ order: "attention", q: search });
  const stores = liveList(signal, "/v1/gateways", query, rows, () => t(search ? "noMatch" : "noStores"));
  input.oninput = () => {
    search = input.value.normalize("NFKC").trim();
    stores.refresh();
  };
  return h(
    "div.medium",
    h("div.toolbar", input, may("admin") && h("a.button", { href: "#at=add" }, t("addStore"))),
    card(null, stores.element),
  );
}
