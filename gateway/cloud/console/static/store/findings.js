// A finding of `doctor` in the page's language and time zone. A store writes English only, so the Chinese is
// chosen by the finding's code, and the English stays beside it for its exact values and commands.

import { h } from "../dom.js";
import { doorName, has, locale, moment, named, t } from "../language.js";
import { sign } from "../notices.js";
import { CHINESE, SUBJECTS } from "./findings-zh.js";

// The most serious first.
export const LEVELS = { fault: "bad", warning: "warn", note: "plain", ok: "good" };
const TIME = /(\d{4}-\d\d-\d\d) (\d\d:\d\d:\d\d) ([+-]\d\d)(\d\d)/g;

const inOurZone = (text) =>
  text?.replace(TIME, (_, day, time, hours, minutes) => {
    const seconds = Date.parse(`${day}T${time}${hours}:${minutes}`) / 1000;
    return moment(seconds, { year: true });
  });

function inChinese({ code, cause, fix }) {
  if (!Object.hasOwn(CHINESE, code)) {
    return has(`alarm.${code}`) ? [named("alarm", code), named("advice", code)] : null;
  }
  const [what, remedy, pattern] = CHINESE[code];
  const values = pattern?.exec(`${cause}\n${fix}`) ?? [];
  return [what, remedy].map((text) => text?.replace(/\{(\d)\}/g, (_, index) => values[index] ?? "…"));
}

export function findingRow(store, finding) {
  const lines = ([cause, fix]) => [h("p", inOurZone(cause)), fix && h("small", t("fix", inOurZone(fix)))];
  const english = h("div", { lang: "en" }, lines([finding.cause, finding.fix]));
  const chinese = locale === "zh-CN" && inChinese(finding);
  const about = finding.subject.replace(/^door (\S+)/, (_, door) => `door ${doorName(store, door)}`);
  const subject = chinese ? SUBJECTS.reduce((text, pair) => text.replace(...pair), about) : about;
  const body = chinese ? [lines(chinese), h("details", h("summary", t("inEnglish")), english)] : english;
  return h(
    "li",
    h("div.record", sign(LEVELS[finding.level] ?? "warn"), h("div", h("strong", subject), body)),
  );
}
