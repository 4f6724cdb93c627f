// What became of a request. Each tone has its own colour, sign and words:
// `good` is confirmed, `bad` is certain not to have happened, and `unsure` is neither.

import { Refused, get, path } from "./api.js";
import { fill, h } from "./dom.js";
import { clock, has, joined, locale, named, t } from "./language.js";
import { Feed } from "./live.js";
import { MISTAKES } from "./words/mistakes.js";

const SIGNS = { good: "✓", bad: "✕", unsure: "?", alarm: "!", warn: "!", busy: "…" };
const GREEN_FOR_MS = 20_000;
// The wishes whose refusal the user has seen.
export const seenRefused = new Set();

export const toneOf = (outcome) =>
  outcome === "confirmed" ? "good" : outcome === "failed" ? "bad" : "unsure";

export const sign = (tone) => h(`span.sign.${tone}`, { ariaHidden: "true" }, SIGNS[tone] ?? "");

export function notice(tone, title, ...lines) {
  const element = h(
    `div.notice.${tone}`,
    sign(tone),
    h("div", h("strong", title), lines.flat().map(paragraph)),
  );
  if (tone === "good") setTimeout(() => makePast(element), GREEN_FOR_MS);
  return element;
}

/** Green means that it is so now. A confirmation that is old, or cannot be checked, turns grey. */
export const makePast = (element) =>
  [element, element.firstChild].forEach((each) => each.classList.replace("good", "plain"));

const paragraph = (line) => line && (line instanceof Node ? line : h("p", line));

export const noticeArea = () => h("div.notices", { role: "status" });

/** A sentence about a mistaken value, with the label of its field. One that we do not know is quoted. */
export function mistakeText(detail) {
  const [, place = "", what] = /^(?:(\S+): )?(.*)/s.exec(detail ?? "");
  const name = place.split(".").at(-1);
  const label = [`field.${name}`, name].find(has);
  const [pattern, ...texts] = MISTAKES.find(([each]) => each.test(what)) ?? [];
  if (!pattern) return detail && t("mistake", detail);
  const values = pattern.exec(what);
  const text = texts[locale === "zh-CN" ? 1 : 0].replace(/\{(\d)\}/g, (_, index) => values[index] ?? "");
  return joined(label && t(label), text);
}

export function refusalText({ reason, message }) {
  if (has(`problem.${reason}`)) return t(`problem.${reason}`);
  return reason === "invalid_request" ? mistakeText(message) : message;
}

/** Why a store refused a change. */
export const whyRefused = ({ action, reason, detail }) =>
  action === "resume" && reason === "lockdown"
    ? [t("newerLockdown")]
    : [named("reason", reason), ["invalid_command", "not_permitted"].includes(reason) && mistakeText(detail)];

/** For a request that changes nothing. */
export const readError = (error) =>
  notice("warn", error instanceof Refused ? refusalText(error) : t("noService"));

/** For a request that changes something. */
export const changeError = (error) =>
  error instanceof Refused
    ? notice("bad", t("notDone"), refusalText(error))
    : notice("unsure", t("notKnown"), t("noAnswerToChange"));

/** Runs `work`, and shows in `area` that it is running, and any error. */
export async function attempt(area, work, describe = changeError) {
  const busy = notice("busy", t("working"));
  area.replaceChildren(busy);
  try {
    await work();
    busy.remove();
  } catch (error) {
    fill(area, describe(error));
    area.scrollIntoView({ block: "nearest" });
  }
}

/** Asks for `route` until `draw` returns true. */
export function follow(signal, route, draw) {
  const finished = new AbortController();
  signal.addEventListener("abort", () => finished.abort());
  if (!signal.aborted)
    new Feed(
      finished.signal,
      () => get(route),
      (data) => draw(data) && finished.abort(),
    );
}

/** Sends a change that the service keeps sending, and shows its state until the store has answered. */
export function sendWish(signal, area, what, send) {
  // A place of its own, so that a late answer cannot cover the outcome of a later action.
  const place = h("div");
  area.replaceChildren(place);
  function draw(wish) {
    const tone = { stored: "good", failed: "bad" }[wish.state] ?? "unsure";
    if (tone === "bad") seenRefused.add(wish.id);
    const why = tone === "bad" && whyRefused(wish);
    const hint = tone === "unsure" && t(`wishHint.${wish.state}`);
    fill(place, notice(tone, t(`wish.${wish.state}`, what), why, hint, h("small", clock(wish.changed_at))));
    return wish.state !== "pending" || !place.isConnected;
  }
  return attempt(place, async () => {
    const wish = await send();
    if (!draw(wish)) follow(signal, path`/v1/wishes/${wish.id}`, draw);
    place.scrollIntoView({ block: "nearest" });
  });
}
