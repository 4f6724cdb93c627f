// A store's page: its state, its alarms, and the tabs.

import { get, list, may, now, path } from "../api.js";
import { button, fill, h } from "../dom.js";
import { callerName, doorName, has, joined, moment, named, t } from "../language.js";
import { Feed, live } from "../live.js";
import { makePast, notice, seenRefused, whyRefused } from "../notices.js";
import { alarmsOf, presence } from "../stores.js";
import { timeline } from "../timeline.js";
import { credentialsTab } from "./credentials.js";
import { diagnoseTab } from "./diagnose.js";
import { testTab } from "./door-test.js";
import { doorsPanel } from "./doors.js";
import { holdEnds } from "./holds.js";
import { storeLink } from "./links.js";
import { plot } from "./plot.js";
import { settingsTab } from "./settings.js";

const MOST_DOORS_NAMED = 5;
const REFUSALS_SHOWN_FOR_S = 86400;
const TABS = [
  { name: "doors", role: "viewer", make: doorsTab },
  { name: "credentials", role: "viewer", make: credentialsTab },
  { name: "diagnose", role: "operator", make: diagnoseTab },
  { name: "settings", role: "admin", make: settingsTab },
  { name: "test", role: "operator", make: testTab, unlisted: true },
];

function doorsTab(page) {
  return h("div.columns", doorsPanel(page), h("div.stack", plot(page), timeline(page)));
}

function alarmNotices(store, known) {
  const doors = new Map();
  for (const { alarm, door } of alarmsOf(store)) {
    if (!doors.has(alarm)) doors.set(alarm, []);
    if (door) doors.get(alarm).push(doorName(store, door));
  }
  return [...doors].map(([alarm, names]) => {
    const where =
      names.slice(0, MOST_DOORS_NAMED).join(", ") + (names.length > MOST_DOORS_NAMED ? ", …" : "");
    const advice = has(`advice.${alarm}`) && t(`advice.${alarm}`);
    return notice("alarm", joined(named("alarm", alarm), where), known ? advice : t("alarmAsLastReported"));
  });
}

const titleOf = (store, wish) => joined(named("action", wish.action), doorName(store, wish.door));

/** A change may be refused long after its sender has left the page. */
function refusalNotice(store, wish) {
  if (seenRefused.has(wish.id) || now() - wish.changed_at > REFUSALS_SHOWN_FOR_S) return null;
  const about = h("small", joined(moment(wish.changed_at), t("byCaller", callerName(wish.caller))));
  const dismiss = button(t("dismiss"), () => seenRefused.add(wish.id) && live.refresh());
  const element = notice("bad", t("wish.failed", titleOf(store, wish)), whyRefused(wish), about, dismiss);
  return Object.assign(element, { id: `wish-${wish.id}` });
}

const progress = ({ done, total }) => h("progress", { max: total, value: done });

function warnings(store, wishes, fresh) {
  const away = !store.online && !store.stale && fresh;
  const waiting = [...new Set(wishes.map((wish) => titleOf(store, wish)))];
  const { not_answering: silence, differs = [], restoring } = store;
  return [
    store.stale && notice("unsure", t("notHeard"), t("notHeardHint")),
    away &&
      store.last_seen !== null &&
      notice("alarm", t("lastSeen", moment(store.last_seen)), t("offlineHint")),
    away && store.last_seen === null && notice("warn", t("neverSeen"), t("neverSeenHint")),
    alarmNotices(store, fresh && store.online && !store.stale),
    silence && notice("alarm", t("attention.not_answering"), named("silence", silence)),
    store.attention.includes("openings_fail") &&
      notice("alarm", t("attention.openings_fail"), t("openingsFailHint")),
    differs.length > 0 &&
      notice(
        "alarm",
        t("attention.differs"),
        differs.map((each) => named("differs", each)),
      ),
    restoring &&
      notice(
        "warn",
        t("restoring", restoring.done, restoring.total),
        t("restoringHint"),
        progress(restoring),
      ),
    store.attention.includes("upgrade") && notice("warn", t("attention.upgrade"), t("upgradeHint")),
    store.lost_records > 0 && notice("plain", t("lostRecords", store.lost_records)),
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
  const wishes = async (state, count) => (await list("/v1/wishes", { gateway, state }, count)).items;
  async function load() {
    const [store, waiting, refused] = await Promise.all([
      get(page.route),
      wishes("pending", 20),
      wishes("failed", 3),
    ]);
    return { store, waiting, refused, holds: await holdEnds(store) };
  }

  new Feed(signal, load, ({ store, waiting, refused, holds }, fresh) => {
    const [first, known] = [!page.store, fresh && store.online && !store.stale];
    Object.assign(page, { store, holds, known, name: store.name ?? gateway });
    const about = joined(store.name && gateway, store.version && t("version", store.version));
    fill(heading, h("div", h("h1", page.name), h("small", about)), presence(store, fresh));
    fill(
      notices,
      warnings(store, waiting, fresh),
      refused.map((wish) => refusalNotice(store, wish)),
    );
    if (!known) body.querySelectorAll(".notice.good").forEach(makePast);
    if (first) body.replaceChildren(tab.make(page));
    page.onUpdate.forEach((update) => update());
  });

  const link = ({ name }) =>
    h(
      "a",
      { href: storeLink(gateway, name), ariaCurrent: name === tab.name ? "page" : null },
      t(`tab.${name}`),
    );
  return h("div.stack", heading, notices, h("nav.tabs", tabs.filter((each) => !each.unlisted).map(link)), body);
}
