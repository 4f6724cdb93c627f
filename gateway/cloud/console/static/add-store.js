// Adding a store, or replacing its Pi: making a join code, and watching the Pi use it.

import { exists, recordForm } from "./add-record.js";
import { get, list, path, post, remove } from "./api.js";
import { ask } from "./dialog.js";
import { button, card, download, exactInput, field, fill, form, h, select } from "./dom.js";
import { drafts, keep, place } from "./kept.js";
import { dateTime, has, joined, moment, t, timeZone } from "./language.js";
import { Feed } from "./live.js";
import { attempt, notice, noticeArea, sign } from "./notices.js";
import { joinLink, storeLink } from "./store/links.js";

const STEPS = ["waiting", "board", "enrolled", "online"];
const SENSORS = ["lock_sensor", "door_contact", "exit_button"];
const MOST_STORES = 1000;

async function makeCode(body) {
  const { code } = await post("/v1/joins", body);
  location.hash = joinLink(body.gateway);
  // The service does not tell it again.
  place().set("code", code);
}

/** `more` may have `like` and a login. */
export async function replacePi(gateway, more) {
  if (await ask(t("ask.replacePi", gateway), t("getCode"), h("p", t("hint.replacePi")), "danger")) {
    await makeCode({ gateway, ...more });
  }
}

function newStoreForm() {
  const id = exactInput({ required: true, maxLength: 64, placeholder: "store-17" });
  const name = h("input", { maxLength: 256 });
  const zones = new Set([timeZone, ...Intl.supportedValuesOf("timeZone")]);
  const zone = select([...zones].map((each) => [each, each]));
  const like = select([["", t("likeNone")]]);
  const [username, password] = [exactInput(), exactInput({ type: "password", autocomplete: "new-password" })];
  const [area, likeField] = [noticeArea(), field(t("like"), like, t("likeHint"))];
  const boxes = SENSORS.map((value) => h("input", { type: "checkbox", value, checked: drafts.get(value)?.checked }));
  const sensors = h(
    "div.stack",
    h("strong", t("sensors")),
    h("div.days.lines", boxes.map((box) => h("label", keep(box.value, box), t(`sensor.${box.value}`)))),
  );
  like.onchange = () => (sensors.hidden = Boolean(like.value));
  list("/v1/gateways", {}, MOST_STORES).then(
    ({ items }) => {
      like.append(...items.map((each) => h("option", { value: each.gateway }, joined(each.name, each.gateway))));
      keep("like", like).onchange();
    },
    () => likeField.append(notice("warn", t("noService"))),
  );

  async function add() {
    const gateway = id.value.normalize("NFKC").trim();
    const given = { name: name.value.trim(), like: like.value, username: username.value, password: password.value };
    const more = Object.fromEntries(Object.entries(given).filter(([, value]) => value));
    const fitted = boxes.filter((box) => box.checked && !like.value).map((box) => box.value);
    if (await exists(gateway)) await replacePi(gateway, more);
    else await makeCode({ gateway, time_zone: zone.value, sensors: fitted, ...more });
  }
  return [
    form(
      t("getCode"),
      () => attempt(area, add),
      field(t("field.gateway"), keep("id", id), t("storeIdHint")),
      field(t("storeName"), keep("name", name)),
      field(t("field.time_zone"), keep("zone", zone)),
      likeField,
      sensors,
      h(
        "details",
        h("summary", t("ownLogin")),
        h("div.stack", field(t("brokerUser"), username), field(t("brokerPassword"), password)),
      ),
    ),
    area,
  ];
}

function codeCard(code) {
  const area = noticeArea();
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(code);
      fill(area, notice("plain", t("copied")));
    } catch {
      fill(area, notice("warn", t("copyByHand")));
    }
  };
  const save = () => download(new Blob([`${code}\n`], { type: "text/plain" }), "door-gateway-join.txt");
  return card(
    t("joinCode"),
    h("p.secret", code),
    h("div.buttons", button(t("copyCode"), copy), button(t("downloadCode"), save)),
    area,
    h("p", t("useCodeOnCard")),
    h("p", t("useCodeInShell"), h("code", "sudo door-gateway join CODE")),
  );
}

function progress(join) {
  const reached = STEPS.indexOf(join.step);
  const stopped = join.expired || (join.problem && join.step !== "online");
  const tone = (index) => (index < reached || join.step === "online" ? "good" : stopped ? "warn" : "busy");
  const step = (name, index) =>
    h(
      "li.record",
      sign(index <= reached ? tone(index) : "plain"),
      h(index === reached ? "strong" : "div", t(`join.${name}`)),
    );
  const cause = has(`joinProblem.${join.problem}`) ? join.problem : "other";
  return [
    h("ul.rows", STEPS.map(step)),
    join.expired && notice("warn", t("joinExpired"), t("joinExpiredHint")),
    join.problem &&
      !join.expired &&
      notice("warn", t(`joinProblem.${cause}`), join.detail, h("small", moment(join.heard_at))),
    !stopped && has(`joinHint.${join.step}`) && h("p", t(`joinHint.${join.step}`)),
    !join.expired && reached < 2 && h("small", t("codeWorksUntil", dateTime(join.expires_at))),
  ];
}

function joinView(signal, gateway) {
  const [route, code] = [path`/v1/joins/${gateway}`, place().get("code")];
  const [title, state, area] = [h("h1", gateway), h("div.stack.fades", t("loading")), noticeArea()];
  const secret = code ? codeCard(code) : card(null, h("p", t("codeShownOnce")));
  const test = h("a.button.primary", { href: storeLink(gateway, "test"), hidden: true }, t("testDoors"));
  const withdraw = button(t("withdrawCode"), async () => {
    if (!(await ask(t("ask.withdrawCode", gateway), t("withdrawCode"), null, "danger"))) return;
    await attempt(area, async () => {
      await remove(route);
      location.hash = "at=stores";
    });
  });
  new Feed(
    signal,
    () => get(route),
    (join) => {
      fill(title, joined(join.name, gateway));
      fill(state, progress(join));
      secret.hidden = STEPS.indexOf(join.step) >= 2 || join.expired;
      test.hidden = join.step !== "online";
      withdraw.hidden = STEPS.indexOf(join.step) >= 2;
    },
  );
  return h("div.narrow.stack", title, secret, card(t("joinProgress"), state, test), withdraw, area);
}

export function addStoreView({ signal, parts: [gateway] }) {
  if (gateway) return joinView(signal, gateway);
  return h(
    "div.narrow.stack",
    card(null, h("h1", t("addStore")), newStoreForm()),
    card(null, h("details", h("summary", t("addByRecord")), recordForm())),
  );
}
