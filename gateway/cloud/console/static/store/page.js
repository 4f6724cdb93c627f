// A store's page: its state, its alarms, and the tabs.

import { get, list, may, path } from "../api.js";
import { fill, h } from "../dom.js";
import { has, joined, moment, named, t } from "../language.js";
import { Feed } from "../live.js";
import { notice } from "../notices.js";
import { alarmsOf, presence } from "../stores.js";
import { credentialsTab } from "./credentials.js";
import { diagnoseTab } from "./diagnose.js";
import { doorsPanel } from "./doors.js";
import { storeLink } from "./links.js";
import { plot } from "./plot.js";
import { settingsTab } from "./settings.js";
import { timeline } from "./timeline.js";

const MOST_DOORS_NAMED = 5;
const TABS = [
  { name: "doors", role: "viewer", make: doorsTab },
  { name: "credentials", role: "viewer", make: credentialsTab },
  { name: "diagnose", role: "operator", make: diagnoseTab },
  { name: "settings", role: "admin", make: settingsTab },
];

function doorsTab(page) {
  return h("div.columns", doorsPanel(page), h("div.stack", plot(page), timeline(page)));
}

function alarmNotices(store, known) {
  const doors = new Map();
  for (const { alarm, door } of alarmsOf(store)) {
    if (!doors.has(alarm)) doors.set(alarm, []);
    if (door) doors.get(alarm).push(door);
  }
  return [...doors].map(([alarm, names]) => {
    const where =
      names.slice(0, MOST_DOORS_NAMED).join(", ") + (names.length > MOST_DOORS_NAMED ? ", …" : "");
    const advice = has(`advice.${alarm}`) && t(`advice.${alarm}`);
    return notice("alarm", joined(named("alarm", alarm), where), known ? advice : t("alarmAsLastReported"));
  });
}

function warnings(store, wishes, fresh) {
  const away = !store.online && !store.stale && fresh;
  const waiting = [...new Set(wishes.map((wish) => joined(named("action", wish.action), wish.door)))];
  return [
    store.stale && notice("unsure", t("noBroker"), t("noBrokerHint")),
    away &&
      store.last_seen !== null &&
      notice("alarm", t("lastSeen", moment(store.last_seen)), t("offlineHint")),
    away && store.last_seen === null && notice("warn", t("neverSeen"), t("neverSeenHint")),
    alarmNotices(store, fresh && store.online && !store.stale),
    store.attention.includes("openings_fail") && notice("alarm", t("openingsFail"), t("openingsFailHint")),
    store.clock_trusted === false && notice("warn", t("clockUntrusted"), t("clockUntrustedHint")),
    waiting.length > 0 && notice("unsure", t("waitingChanges"), waiting),
  ];
}

export function storeView({ signal, parts: [gateway = "", tabName, commandId] }) {
  const tabs = TABS.filter((tab) => may(tab.role));
  const tab = tabs.find(({ name }) => name === tabName) ?? tabs[0];
  const [heading, notices, body] = [h("div.title", h("h1", gateway)), h("div.stack.fades"), h("div")];
  // What the tabs get. `known` says whether `store` can be believed now. They may add to `onUpdate`.
  const page = { signal, gateway, commandId, route: path`/v1/gateways/${gateway}`, onUpdate: [] };
  const load = () => Promise.all([get(page.route), list("/v1/wishes", { gateway, state: "pending" }, 20)]);

  new Feed(signal, load, ([store, wishes], fresh) => {
    const first = !page.store;
    Object.assign(page, { store, name: store.name ?? gateway, known: fresh && store.online && !store.stale });
    const about = joined(store.name && gateway, store.version && t("version", store.version));
    fill(heading, h("div", h("h1", page.name), h("small", about)), presence(store, fresh));
    fill(notices, warnings(store, wishes.items, fresh));
    if (first) body.replaceChildren(tab.make(page));
    page.onUpdate.forEach((update) => update());
  });

  const link = ({ name }) =>
    h(
      "a",
      { href: storeLink(gateway, name), ariaCurrent: name === tab.name ? "page" : null },
      t(`tab.${name}`),
    );
  return h("div.stack", heading, notices, h("nav.tabs", tabs.map(link)), body);
}
