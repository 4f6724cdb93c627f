// Sending an opening or a hold, and showing its true outcome.

import { Refused, newKey, now, path, post } from "../api.js";
import { ask } from "../dialog.js";
import { button, fill, h } from "../dom.js";
import { clock, named, t } from "../language.js";
import { live } from "../live.js";
import { follow, notice, refusalText, toneOf } from "../notices.js";
import { reasonOf } from "../timeline.js";
import { storeLink } from "./links.js";

// After this long, the lock has probably locked again before the answer is read.
const LATE_S = 5;
const CLOCK_SLACK_S = 1;

export function explain(result) {
  const tone = toneOf(result.outcome);
  return [
    tone === "good" ? named("evidence", result.evidence) : reasonOf(result),
    result.alarms?.length > 0 &&
      t("doorHasAlarms", result.alarms.map((each) => named("alarm", each)).join(", ")),
  ];
}

function outcomeNotice(page, result, firstSentAt, lastSentAt) {
  const tone = toneOf(result.outcome);
  // After "Send again", only the store's time tells which request released the lock.
  const byTheLast = result.clock_trusted !== false && result.iat > lastSentAt - CLOCK_SLACK_S;
  const sentAt = byTheLast ? lastSentAt : firstSentAt;
  const title = tone === "good" && result.evidence === "relay" ? "relayOnly" : `release.${tone}`;
  return notice(
    tone,
    t(title),
    explain(result),
    tone === "good" && result.action === "open" && now() - sentAt > LATE_S && t("answerWasLate"),
    (tone === "unsure" || (tone === "good" && result.alarms?.length > 0)) && t("tryTheDoor"),
    tone === "unsure" && !result.final && t("stillAsking"),
    h("small", t("sentAt", clock(sentAt))),
    tone !== "good" &&
      h("a.link", { href: storeLink(page.gateway, "diagnose", result.command_id) }, t("trace")),
  );
}

/** Resolves when there is a first answer, or none will come. */
export function release(page, area, route, body) {
  const [key, sentAt, place] = [newKey(), now(), h("div")];
  let mayHaveArrived = false;

  async function sendAgain() {
    if (await ask(t("ask.again"), t("sendAgain"), h("p", t("hint.again")))) send();
  }

  async function send() {
    const lastSentAt = now();
    fill(place, notice("busy", t("waitingForLock")));
    try {
      const result = await post(route, body, { key, urgent: true });
      if (typeof result.outcome !== "string") throw new Error("the answer has no outcome");
      const draw = (latest) => {
        fill(place, outcomeNotice(page, latest, sentAt, lastSentAt));
        return latest.final || toneOf(latest.outcome) !== "unsure" || !place.isConnected;
      };
      if (!draw(result)) follow(page.signal, path`/v1/commands/${result.command_id}`, draw);
    } catch (error) {
      // The refusal of a repeat says nothing about the first request.
      if (error instanceof Refused && !mayHaveArrived) {
        fill(place, notice("bad", t("notSent"), refusalText(error)));
      } else {
        mayHaveArrived = true;
        const lines = [t("noAnswerToRelease"), t("tryTheDoor"), h("small", t("sentAt", clock(sentAt)))];
        fill(place, notice("unsure", t("release.unsure"), lines, button(t("sendAgain"), sendAgain)));
      }
    }
    place.scrollIntoView({ block: "nearest" });
    live.refresh();
  }

  area.replaceChildren(place);
  return send();
}
