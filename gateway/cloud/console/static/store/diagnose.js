// Running `doctor`, and tracing a command.

import { Refused, get, now, path } from "../api.js";
import { card, exactInput, field, fill, form, h } from "../dom.js";
import { drafts, keep } from "../kept.js";
import { doorName, joined, moment, named, t } from "../language.js";
import { attempt, makePast, notice, noticeArea, readError, toneOf } from "../notices.js";
import { recordRow, subjectOf } from "../timeline.js";
import { LEVELS, findingRow } from "./findings.js";
import { explain } from "./release.js";
import { report } from "./reports.js";

function findingsView(store, findings, checkedAt) {
  const row = (finding) => findingRow(store, finding);
  const rank = (finding) => Object.keys(LEVELS).indexOf(finding.level);
  const count = (level) => findings.filter((finding) => finding.level === level).length;
  const [faults, warnings] = [count("fault"), count("warning")];
  const title = faults || warnings ? t("doctorFound", faults, warnings) : t("doctorFoundNothing");
  const passed = findings.filter((finding) => finding.level === "ok");
  const others = findings.filter((finding) => finding.level !== "ok").sort((a, b) => rank(a) - rank(b));
  return [
    notice(faults ? "bad" : warnings ? "warn" : "good", title, h("small", t("checkedAt", moment(checkedAt)))),
    h("ul.rows", others.map(row)),
    h("details", h("summary", t("checksPassed", passed.length)), h("ul.rows", passed.map(row))),
  ];
}

function doctor(page) {
  const [area, findings] = [noticeArea(), h("div.stack.fades")];
  async function run() {
    findings.replaceChildren();
    drafts.delete("doctor");
    const found = (await report(page, "doctor")).flatMap((each) => each.findings);
    fill(findings, findingsView(page.store, found, now()));
    if (!page.signal.aborted) drafts.set("doctor", [found, now()]);
  }
  if (drafts.has("doctor")) {
    fill(findings, findingsView(page.store, ...drafts.get("doctor")));
    makePast(findings.firstChild);
  }
  return card(
    t("doctor"),
    h("p.note", t("doctorHint")),
    form(t("runDoctor"), () => attempt(area, run, readError)),
    area,
    findings,
  );
}

function resultNotice(store, result, source) {
  const tone = toneOf(result.outcome);
  return notice(
    tone,
    t(`outcome.${tone}`, joined(subjectOf(result), doorName(store, result.door))),
    explain(result),
    result.token !== null && result.detail && h("small", result.detail),
    h("small", t(source)),
  );
}

function storyView(store, { found, command, result, attempts = [], events, around, complete_since: since }) {
  const records = (title, items) =>
    items.length > 0 &&
    h(
      "ul.rows",
      h("li.heading", t(title)),
      items.map((record) =>
        recordRow({ ...record, door_name: doorName(store, record.door) }, moment(record.iat)),
      ),
    );
  const stages = Object.entries(result?.timings_ms ?? {}).map(
    ([stage, ms]) => `${named("stage", stage)} ${ms} ms`,
  );
  return [
    !found &&
      notice(
        "warn",
        t("notInJournal"),
        since ? t("neverArrivedIfAfter", moment(since)) : t("neverArrivedUnless"),
      ),
    found && (result ? resultNotice(store, result, "fromTheStore") : notice("unsure", t("noResultYet"))),
    command && h("p", t("arrived", moment(command.received_at), command.via, command.key_id ?? "?")),
    command?.sub && h("p", joined(t("forWhom"), command.sub)),
    result?.clock_trusted === false && h("p", t("timesMayBeWrong")),
    h("small", joined(...stages)),
    records("attempts", attempts),
    records("whatFollowed", events),
    records("aroundIt", around),
  ];
}

function trace(page) {
  const id = keep("commandId", exactInput({ required: true, maxLength: 256, value: page.commandId ?? "" }));
  const [area, story] = [noticeArea(), h("div.stack")];

  /** What the service knows is shown first, because the store may not answer. */
  async function showOwnRecord(commandId) {
    try {
      const result = await get(path`/v1/commands/${commandId}`);
      if (result.gateway === page.gateway) fill(story, resultNotice(page.store, result, "fromTheService"));
    } catch (error) {
      if (!(error instanceof Refused)) throw error; // Another program may have sent the command.
    }
  }
  async function run() {
    const commandId = id.value.trim();
    story.replaceChildren();
    await showOwnRecord(commandId);
    fill(story, storyView(page.store, (await report(page, "trace", { command_id: commandId }))[0]));
  }
  const asking = form(
    t("trace"),
    () => attempt(area, run, readError),
    field(t("commandId"), id, t("commandIdHint")),
  );
  if (page.commandId) queueMicrotask(() => asking.requestSubmit());
  return card(t("traceTitle"), asking, area, story);
}

export const diagnoseTab = (page) =>
  h("div.columns.even", page.commandId ? [trace(page), doctor(page)] : [doctor(page), trace(page)]);
