// What happened in one store or in all, the newest first, and its export.

import { getFile, may, now } from "./api.js";
import { ask } from "./dialog.js";
import { button, card, download, field, h, select } from "./dom.js";
import { choice, period, searchBox } from "./filters.js";
import { callerName, clock, doorName, duration, fullDate, joined, named, t, timeZone } from "./language.js";
import { liveList } from "./live.js";
import { attempt, mistakeText, noticeArea, readError, sign, toneOf } from "./notices.js";
import { storeLink } from "./store/links.js";

const FILTERS = {
  all: {},
  failed: { outcome: "failed" },
  unknown: { outcome: "unknown" },
  alarms: { alarm: true },
};
const EXPORT_DAYS = [1, 7, 30];

export const subjectOf = ({ action, via }) =>
  action ? named("action", action) : named("via", via ?? "code");

/** A command's `expired` is not about a booking or a code. */
export const reasonOf = ({ action, reason }) =>
  action && reason === "expired" ? t("didNotArrive") : named("reason", reason);

/** A result or an event, as a tone, a title and an explanation. */
function describe(record) {
  if (record.outcome) {
    const tone = toneOf(record.outcome);
    const why = tone === "good" ? named("evidence", record.evidence) : reasonOf(record);
    return [tone, t(`outcome.${tone}`, subjectOf(record)), why];
  }
  if (record.active === true) return ["alarm", named("alarm", record.event)];
  if (record.active === false) return ["plain", t("alarmEnded", named("alarm", record.event))];
  if (record.mode) {
    return ["plain", t("modeNow", named("mode", record.mode)), named("modeReason", record.reason)];
  }
  return ["plain", named("event", record.event), named("reason", record.reason)];
}

export function recordRow(record, time, href) {
  const [tone, title, why] = describe(record);
  const where = record.door_name ?? record.door ?? record.board ?? record.reader;
  const about = joined(record.place, where, record.duration_s >= 60 && duration(record.duration_s), why);
  const [by, whom] = [callerName(record.caller), record.customer_name ?? record.customer ?? record.sub];
  const who = joined(whom && t("forCustomer", whom), by && t("byCaller", by));
  // An outcome's reason says the same as its detail, which is in English.
  const detail =
    record.reason === "invalid_command" ? mistakeText(record.detail) : !record.outcome && record.detail;
  const lines = [about, detail, who];
  const content = [
    sign(tone),
    h(
      "div",
      h(tone === "plain" ? "span" : "strong", title),
      lines.map((line) => h("small", line)),
    ),
    h("time", time),
  ];
  return h("li", href ? h("a.record", { href }, content) : h("div.record", content));
}

function rows(records, { withStore }) {
  records.sort((a, b) => b.at - a.at || b.seq - a.seq);
  return records.map((record, index) => {
    const day = fullDate(record.at);
    const traceable = record.action && record.command_id && record.sent !== false && may("operator");
    return [
      (index === 0 || fullDate(records[index - 1].at) !== day) && h("li.heading", day),
      recordRow(
        { ...record, place: withStore && (record.store_name ?? record.gateway) },
        clock(record.at),
        traceable
          ? storeLink(record.gateway, "diagnose", record.command_id)
          : withStore && storeLink(record.gateway),
      ),
    ];
  });
}

/** It asks for a period only if the filters have none. */
async function exportHistory(query, area) {
  if (query.since === null && query.until === null) {
    const spans = EXPORT_DAYS.map((days) => [days * 86400, t("theLast", duration(days * 86400))]);
    const span = select([...spans, ["", t("allThatIsKept")]], { value: String(7 * 86400) });
    if (!(await ask(t("exportCsv"), t("download"), field(t("period"), span)))) return;
    query.since = span.value && Math.floor(now() - span.value);
  }
  const file = () => getFile("/console/api/history.csv", { ...query, time_zone: timeZone });
  await attempt(
    area,
    async () => download(await file(), `${query.gateway ?? "stores"}-history.csv`),
    readError,
  );
}

/** Without a `store` it covers them all, and without a `customer` everybody. */
export function timeline({ signal, store, customer }) {
  const kinds = Object.keys(FILTERS).map((name) => [name, t(`filter.${name}`)]);
  const doors = Object.keys(store?.doors ?? {}).map((name) => [name, doorName(store, name)]);
  const [whom, kind, dates, area] = [searchBox("customerId"), choice("show", kinds), period(), noticeArea()];
  const door = store ? choice("door", [["", t("wholeStore")], ...doors]) : searchBox("doorId");
  const query = () => ({
    gateway: store?.gateway,
    customer: customer ?? whom.value.trim(),
    door: door.value.normalize("NFKC").replace(/\s/g, ""),
    ...dates.read(),
    ...FILTERS[kind.value],
  });
  const draw = (items) => rows(items, { withStore: !store });
  const records = liveList(signal, "/v1/timeline", query, draw, () => t("noEvents"), 20);
  return card(
    null,
    h(
      "div.title",
      h("h2", t(customer ? "entries" : store ? "timeline" : "timelineOfAll")),
      button(t("exportCsv"), () => exportHistory(query(), area)),
    ),
    h("div.stack", { oninput: records.refresh }, !customer && whom, h("div.pair", kind, door), dates.element),
    area,
    records.element,
  );
}

export const timelineView = ({ signal }) => h("div.medium", timeline({ signal }));
