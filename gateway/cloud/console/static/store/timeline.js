// What happened in a store, the newest first, and its export.

import { getFile, may, now } from "../api.js";
import { ask } from "../dialog.js";
import { button, card, download, field, h, select } from "../dom.js";
import { clock, duration, fullDate, joined, named, t, timeZone } from "../language.js";
import { liveList } from "../live.js";
import { attempt, noticeArea, readError, sign, toneOf } from "../notices.js";
import { storeLink } from "./links.js";

const FILTERS = {
  all: {},
  failed: { outcome: "failed" },
  unknown: { outcome: "unknown" },
  alarms: { alarm: true },
};
const EXPORT_DAYS = [1, 7, 30];

export const subjectOf = ({ action, via }) =>
  action ? named("action", action) : named("via", via ?? "code");

/** A result or an event, as a tone, a title and an explanation. */
function describe(record) {
  if (record.outcome) {
    const tone = toneOf(record.outcome);
    const why = tone === "good" ? named("evidence", record.evidence) : named("reason", record.reason);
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
  const about = joined(record.door ?? record.board ?? record.reader, record.sub, why);
  const content = [
    sign(tone),
    h("div", h(tone === "plain" ? "span" : "strong", title), h("small", about), h("small", record.detail)),
    h("time", time),
  ];
  return h("li", href ? h("a.record", { href }, content) : h("div.record", content));
}

function rows(page, records) {
  // After an outage, alarms and results reach the service before older events.
  records.sort((a, b) => b.at - a.at || b.seq - a.seq);
  return records.map((record, index) => {
    const day = fullDate(record.at);
    const traceable = record.action && record.command_id && may("operator");
    return [
      (index === 0 || fullDate(records[index - 1].at) !== day) && h("li.heading", day),
      recordRow(
        record,
        clock(record.at),
        traceable && storeLink(page.gateway, "diagnose", record.command_id),
      ),
    ];
  });
}

async function exportHistory(page, area) {
  const spans = EXPORT_DAYS.map((days) => [days * 86400, t("theLast", duration(days * 86400))]);
  const span = select([...spans, ["", t("allThatIsKept")]], { value: String(7 * 86400) });
  if (!(await ask(t("exportCsv"), t("download"), field(t("period"), span)))) return;
  const query = {
    gateway: page.gateway,
    since: span.value && Math.floor(now() - span.value),
    time_zone: timeZone,
  };
  const save = async () =>
    download(await getFile("/console/api/history.csv", query), `${page.gateway}-history.csv`);
  await attempt(area, save, readError);
}

export function timeline(page) {
  const filter = select(
    Object.keys(FILTERS).map((name) => [name, t(`filter.${name}`)]),
    { ariaLabel: t("show") },
  );
  const query = () => ({ gateway: page.gateway, order: "newest", ...FILTERS[filter.value] });
  const records = liveList(
    page.signal,
    "/v1/events",
    query,
    (items) => rows(page, items),
    () => t("noEvents"),
    20,
  );
  const area = noticeArea();
  filter.onchange = records.refresh;
  return card(
    t("timeline"),
    h(
      "div.toolbar",
      filter,
      button(t("exportCsv"), () => exportHistory(page, area)),
    ),
    area,
    records.element,
  );
}
