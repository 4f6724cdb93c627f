// What became of a request. Each tone has its own colour, sign and words:
// `good` is confirmed, `bad` is certain not to have happened, and `unsure` is neither.

import { Refused, get, path } from "./api.js";
import { fill, h } from "./dom.js";
import { has, named, t } from "./language.js";
import { Feed } from "./live.js";

const SIGNS = { good: "✓", bad: "✕", unsure: "?", alarm: "!", warn: "!", busy: "…" };

export const toneOf = (outcome) =>
  outcome === "confirmed" ? "good" : outcome === "failed" ? "bad" : "unsure";

export const sign = (tone) => h(`span.sign.${tone}`, { ariaHidden: "true" }, SIGNS[tone] ?? "");

export const notice = (tone, title, ...lines) =>
  h(`div.notice.${tone}`, sign(tone), h("div", h("strong", title), lines.flat().map(paragraph)));

const paragraph = (line) => line && (line instanceof Node ? line : h("p", line));

export const noticeArea = () => h("div.notices", { role: "status" });

export const refusalText = (error) =>
  has(`problem.${error.reason}`) ? t(`problem.${error.reason}`) : error.message;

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
    const why = tone === "bad" && [named("reason", wish.reason), wish.detail];
    const hint = tone === "unsure" && t(`wishHint.${wish.state}`);
    fill(place, notice(tone, t(`wish.${wish.state}`, what), why, hint));
    return wish.state !== "pending" || !place.isConnected;
  }
  return attempt(place, async () => {
    const wish = await send();
    if (!draw(wish)) follow(signal, path`/v1/wishes/${wish.id}`, draw);
    place.scrollIntoView({ block: "nearest" });
  });
}
