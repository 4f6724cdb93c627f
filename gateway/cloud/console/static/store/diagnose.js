// Running `doctor`, and tracing a command.

import { Refused, get, now, path } from "../api.js";
import { card, exactInput, field, fill, form, h } from "../dom.js";
import { joined, moment, named, t } from "../language.js";
import { attempt, notice, noticeArea, readError, sign, toneOf } from "../notices.js";
import { explain } from "./release.js";
import { report } from "./reports.js";
import { recordRow, subjectOf } from "./timeline.js";

// The most serious first.
const LEVELS = { fault: "bad", warning: "warn", note: "plain", ok: "good" };

const findingRow = (finding) =>
  h(
    "li",
    h(
      "div.record",
      { lang: "en" },
      sign(LEVELS[finding.level] ?? "warn"),
      h(
        "div",
        h("strong", finding.subject),
        h("p", finding.cause),
        finding.fix && h("small", t("fix", finding.fix)),
      ),
    ),
  );

function findingsView(findings) {
  const rank = (finding) => Object.keys(LEVELS).indexOf(finding.level);
  const count = (level) => findings.filter((finding) => finding.level === level).length;
  const [faults, warnings] = [count("fault"), count("warning")];
  const title = faults || warnings ? t("doctorFound", faults, warnings) : t("doctorFoundNothing");
  const passed = findings.filter((finding) => finding.level === "ok");
  const others = findings.filter((finding) => finding.level !== "ok").sort((a, b) => rank(a) - rank(b));
  return [
    notice(faults ? "bad" : warnings ? "warn" : "good", title, h("small", t("checkedAt", moment(now())))),
    h("ul.rows", others.map(findingRow)),
    h("details", h("summary", t("checksPassed", passed.length)), h("ul.rows", passed.map(findingRow))),
  ];
}

function doctor(page) {
  const [area, findings] = [noticeArea(), h("div.stack.fades")];
  async function run() {
    findings.replaceChildren();
    fill(findings, findingsView((await report(page, "doctor")).flatMap((each) => each.findings)));
  }
  return card(
    t("doctor"),
    h("p.note", t("doctorHint")),
    form(t("runDoctor"), () => attempt(area, run, readError)),
    area,
    findings,
  );
}

function resultNotice(result, source) {
  const tone = toneOf(result.outcome);
  return notice(
    tone,
    t(`outcome.${tone}`, joined(subjectOf(result), result.door)),
    explain(result),
    result.detail && h("small", result.detail),
    h("small", t(source)),
  );
}

function storyView({ found, command, result, attempts = [], events, around, complete_since: since }) {
  const records = (title, items) =>
    items.length > 0 &&
    h(
      "ul.rows",
      h("li.heading", t(title)),
      items.map((record) => recordRow(record, moment(record.iat))),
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
    found && (result ? resultNotice(result, "fromTheStore") : notice("unsure", t("noResultYet"))),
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
  const id = exactInput({ required: true, maxLength: 256, value: page.commandId ?? "" });
  const [area, story] = [noticeArea(), h("div.stack")];

  /** What the service knows is shown first, because the store may not answer. */
  async function showOwnRecord(commandId) {
    try {
      const result = await get(path`/v1/commands/${commandId}`);
      if (result.gateway === page.gateway) fill(story, resultNotice(result, "fromTheService"));
    } catch (error) {
      if (!(error instanceof Refused)) throw error; // Another program may have sent the command.
    }
  }
  async function run() {
    const commandId = id.value.trim();
    story.replaceChildren();
    await showOwnRecord(commandId);
    fill(story, storyView((await report(page, "trace", { command_id: commandId }))[0]));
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
