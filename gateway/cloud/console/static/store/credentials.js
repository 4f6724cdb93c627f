// Issuing and revoking passes, PINs and cards.

import { Refused, getFile, may, newKey, now, path, post, remove } from "../api.js";
import { ask, tell } from "../dialog.js";
import { badge, button, card, download, exactInput, field, fill, form, h, select } from "../dom.js";
import { searchBox } from "../filters.js";
import { keep } from "../kept.js";
import { dateTime, doorName, inputTime, joined, named, secondsOf, t, timeZone } from "../language.js";
import { live, liveList } from "../live.js";
import { attempt, follow, notice, noticeArea, readError } from "../notices.js";
import { personLink } from "./links.js";

const TONES = { stored: "good", failed: "bad", revoked: "plain" };

const routeOf = (credential) => path`/v1/credentials/${credential.credential}`;
const titleOf = ({ store }, { kind, gateway, door, booking, sub }) =>
  joined(named("via", kind), !store && gateway, doorName(store ?? {}, door), booking ?? sub);

function validity({ valid_from: from, valid_until: until, uses, used, hours }) {
  return joined(
    from > now() && t("validFrom", dateTime(from)),
    until ? t("validUntil", dateTime(until)) : t("noEnd"),
    uses ? t("usedOf", used, uses) : t("used", used),
    hours && t("limitedHours"),
  );
}

export function stateBadge(page, credential) {
  if (credential.state === "stored") {
    if (credential.valid_until && credential.valid_until < now()) return badge("plain", t("state.expired"));
    if (credential.uses && credential.used >= credential.uses) return badge("plain", t("state.usedUp"));
    if (credential.warning) return badge("bad", named("warning", credential.warning));
    if (credential.valid_from > now()) return badge("plain", t("state.notYet"));
    if (!page.known) return badge("plain", t("state.lastKnown"));
  }
  return badge(TONES[credential.state] ?? "unsure", named("state", credential.state));
}

async function showPass(page, credential) {
  const picture = await getFile(`${routeOf(credential)}/qr`);
  const src = URL.createObjectURL(picture);
  const closed = tell(
    titleOf(page, credential),
    h("img.qr", { src, alt: t("via.pass") }),
    h("p", validity(credential)),
    credential.warning && notice("bad", named("warning", credential.warning)),
    h("p.note", t("passHint")),
    button(t("savePicture"), () => download(picture, `pass-${credential.credential}.png`)),
  );
  closed.addEventListener("abort", () => URL.revokeObjectURL(src));
}

function showGrant(page, grant) {
  const state = noticeArea();
  const code = grant.kind === "pin" && [h("p.secret.pin", grant.code), h("p.note", t("shownOnce"))];
  const closed = tell(titleOf(page, grant), code, h("p", validity(grant)), state);
  function draw(latest) {
    const tone = latest.state === "stored" ? "good" : latest.state === "pending" ? "unsure" : "bad";
    const warning = tone !== "bad" && latest.warning && notice("bad", named("warning", latest.warning));
    fill(state, warning || notice(tone, t(`grant.${tone}`), named("reason", latest.reason)));
    return tone !== "unsure";
  }
  if (!draw(grant)) follow(closed, routeOf(grant), draw);
}

function issueForm(page) {
  const kind = select(["pin", "pass", "card"].map((name) => [name, t(`kind.${name}`)]));
  const door = select(Object.keys(page.store.doors).map((name) => [name, doorName(page.store, name)]));
  const sub = h("input", { maxLength: 256, autocomplete: "off" });
  const number = exactInput({ inputMode: "decimal", maxLength: 100 });
  const from = h("input", { type: "datetime-local" });
  const until = h("input", { type: "datetime-local", value: inputTime(now() + 3600) });
  const uses = h("input", { type: "number", min: 1, max: 1_000_000, placeholder: t("noLimit") });
  Object.entries({ kind, door, sub, number, from, until, uses }).forEach((pair) => keep(...pair));
  const numberField = field(t("cardNumber"), number);
  const area = noticeArea();
  // After a lost answer, the same form gives the same credential, and not a second one that nobody has seen.
  let last = {};

  kind.onchange = () => {
    number.required = kind.value === "card";
    numberField.hidden = !number.required;
    until.required = kind.value === "pass";
  };
  kind.onchange();

  async function issue() {
    const body = {
      gateway: page.gateway,
      door: door.value,
      sub: sub.value.trim() || null,
      valid_from: secondsOf(from),
      valid_until: secondsOf(until),
      uses: uses.value ? Number(uses.value) : null,
      ...(kind.value !== "pass" && { kind: kind.value }),
      ...(kind.value === "card" && { code: number.value.normalize("NFKC") }),
    };
    if (until.value && body.valid_until <= Math.max(now(), body.valid_from))
      throw new Refused({ reason: "ends_early" });
    if (last.text !== JSON.stringify(body)) last = { text: JSON.stringify(body), key: newKey() };
    const issued = await post(body.kind ? "/v1/grants" : "/v1/passes", body, { key: last.key });
    await (body.kind ? showGrant(page, issued) : showPass(page, issued));
    // The next customer must not get this one's name, card or times.
    for (const input of [sub, number, from, uses]) input.value = "";
    until.value = inputTime(now() + 3600);
    last = {};
    live.refresh();
  }

  return card(
    t("letSomebodyIn"),
    form(
      t("issue"),
      () => attempt(area, issue),
      h("div.pair", field(t("kind"), kind), field(t("door"), door)),
      numberField,
      field(t("forWhom"), sub, t("forWhomHint")),
      field(t("from"), from, t("fromHint")),
      field(t("until"), until, t("inTimeZone", timeZone)),
      field(t("uses"), uses),
    ),
    area,
  );
}

/** Those of `page.gateway`, or those of all stores that match a `filter`. */
export function issuedList(page, filter) {
  const area = noticeArea();
  async function revoke(credential) {
    const body = [h("p.place", titleOf(page, credential)), h("p", t("hint.revoke"))];
    if (!(await ask(t("ask.revoke"), t("revoke"), body, "danger"))) return;
    await attempt(area, () => remove(routeOf(credential)));
    live.refresh();
  }
  function row(credential) {
    const working = ["pending", "stored"].includes(credential.state);
    const show = () => attempt(area, () => showPass(page, credential), readError);
    return h(
      "li.entry",
      h(
        "div",
        h("strong", titleOf(page, credential)),
        h("small", validity(credential)),
        h("small", credential.credential),
        h("div.badges", stateBadge(page, credential), h("small", named("reason", credential.reason))),
        credential.made_here === false && h("small", t("madeElsewhere")),
        credential.customer && h("a.link", { href: personLink(credential.customer) }, t("showPerson")),
      ),
      may("operator") &&
        h(
          "div.buttons",
          working &&
            credential.kind === "pass" &&
            credential.made_here !== false &&
            button(t("showPass"), show),
          // The store may have refused an earlier revocation.
          (working || (credential.state === "revoking" && credential.reason)) &&
            button(t("revoke"), () => revoke(credential), "risky"),
        ),
    );
  }
  const search = searchBox("findBySub");
  const query = () => ({ gateway: page.gateway, sub: search.value.trim(), ...filter });
  const issued = liveList(
    page.signal,
    "/v1/credentials",
    query,
    (items) => items.map(row),
    () => t("none"),
  );
  search.oninput = issued.refresh;
  return card(t("issued"), !filter && search, area, issued.element);
}

export const credentialsTab = (page) =>
  may("operator") ? h("div.columns", issueForm(page), issuedList(page)) : issuedList(page);
