// For admins: users, API keys, and who did what.

import { path, post, remove, session } from "./api.js";
import { ask, tell } from "./dialog.js";
import { button, card, exactInput, field, form, h, select } from "./dom.js";
import { choice, period, searchBox } from "./filters.js";
import { keep } from "./kept.js";
import { callerName, dateTime, duration, has, joined, moment, named, t } from "./language.js";
import { live, liveList } from "./live.js";
import { attempt, noticeArea } from "./notices.js";
import { issuedList } from "./store/credentials.js";
import { storeLink } from "./store/links.js";

const USERS = "/console/api/users";
const ACTIONS = [
  ...[
    "open",
    "hold_open",
    "lockdown",
    "resume",
    "grant",
    "issue_pass",
    "show_pass",
    "revoke",
    "set_schedule",
    "put_booking",
    "end_booking",
    "end_access",
    "erase_customer",
  ],
  ...[
    "configure",
    "add_gateway",
    "remove_gateway",
    "add_user",
    "set_role",
    "add_key",
    "sign_in",
    "wrong_password",
  ],
];
const lasting = (seconds) => (seconds < 60 ? t("seconds", seconds) : duration(seconds));
// How each detail of a request is shown. The others are ids for programs.
const DETAILS = {
  door: String,
  name: String,
  sub: (sub) => t("forCustomer", sub),
  customer: (id) => t("forCustomer", id),
  booking: (id) => t("bookingId", id),
  doors: (doors) => doors.join(", "),
  kind: (kind) => named("via", kind),
  role: (role) => named("role", role),
  duration_s: lasting,
  address: (address) => t("fromAddress", address),
  credential: (id) => t("credentialId", id),
  report: (name) => named("report", name),
  hours: ({ weekly }) =>
    weekly.map(({ days, from, to }) => `${days.map((day) => named("day", day)).join(" ")} ${from}–${to}`),
  settings: ({ doors }) =>
    Object.entries(doors ?? {}).flatMap(([door, values]) =>
      Object.entries(values ?? {}).map(([key, value]) => `${door}: ${has(key) ? t(key) : key} = ${value}`),
    ),
};

const roles = (value) =>
  select(
    ["viewer", "operator", "admin"].map((role) => [role, t(`role.${role}`)]),
    { value },
  );

const showSecret = (title, secret) => tell(title, h("p.secret", secret), h("p", t("shownOnce")));

/** Users and keys are both a name with a role, and have a secret that is shown once. */
function holders(signal, { route, title, addLabel, secretTitle, actions }) {
  const area = noticeArea();
  const change = (work) => attempt(area, work).then(live.refresh);
  const row = (holder) =>
    h(
      "li.entry",
      h(
        "div",
        h("strong", holder.name),
        h("small", joined(named("role", holder.role), dateTime(holder.created_at))),
      ),
      h("div.buttons", actions(holder, change)),
    );
  const name = keep(`${title} name`, exactInput({ required: true, maxLength: 64 }));
  const role = keep(`${title} role`, roles("operator"));
  async function add() {
    const made = await post(route, { name: name.value.trim(), role: role.value });
    showSecret(t(secretTitle, name.value), made.password ?? made.key);
    name.value = "";
  }
  return card(
    t(title),
    liveList(
      signal,
      route,
      () => ({}),
      (items) => items.map(row),
      () => t("none"),
    ).element,
    area,
    form(t(addLabel), () => change(add), h("div.pair", field(t("name"), name), field(t("role"), role))),
  );
}

const withdrawal = (route, name, change, caller = name) =>
  button(
    t("withdraw"),
    async () => {
      if (await ask(t("askWithdraw", name), t("withdraw"), h("p", t("withdrawHint")), "danger")) {
        change(async () => {
          await remove(route + path`/${name}`);
          location.hash = path`at=issued/${caller}`;
        });
      }
    },
    "risky",
  );

function userActions({ name, role }, change) {
  if (name === session.user.name) return h("small", t("you"));
  const route = USERS + path`/${name}`;
  async function setRole() {
    const chosen = roles(role);
    if (await ask(name, t("save"), field(t("role"), chosen)))
      change(() => post(`${route}/role`, { role: chosen.value }));
  }
  async function reset() {
    if (await ask(t("askReset", name), t("newPassword"), h("p", t("resetHint")))) {
      change(async () => showSecret(t("passwordOf", name), (await post(`${route}/password`)).password));
    }
  }
  return [
    button(t("role"), setRole),
    button(t("newPassword"), reset),
    withdrawal(USERS, name, change, `${name} (console)`),
  ];
}

export const accessView = ({ signal }) =>
  h(
    "div.medium",
    h("h1", t("access")),
    holders(signal, {
      route: USERS,
      title: "users",
      addLabel: "addUser",
      secretTitle: "passwordOf",
      actions: userActions,
    }),
    holders(signal, {
      route: "/v1/keys",
      title: "apiKeys",
      addLabel: "addKey",
      secretTitle: "keyOf",
      actions: ({ name }, change) => withdrawal("/v1/keys", name, change),
    }),
  );

/** After a withdrawal: the codes that this caller may still know. */
export const issuedView = ({ signal, parts: [caller = ""] }) =>
  h(
    "div.medium",
    h("h1", t("issuedBy", callerName(caller))),
    h("p.note", t("issuedByHint")),
    issuedList({ signal, known: true }, { issued_by: caller, active: true }),
  );

function auditRow(record) {
  const details = Object.entries(DETAILS).flatMap(([name, show]) =>
    name in record.details ? show(record.details[name]) : [],
  );
  return h(
    "li.entry",
    h(
      "div",
      h("strong", named("action", record.action)),
      h("p", joined(callerName(record.caller), moment(record.at))),
      h("small", joined(...details)),
    ),
    record.gateway && h("a.link", { href: storeLink(record.gateway) }, record.gateway),
  );
}

export function auditView({ signal }) {
  const actions = ACTIONS.map((name) => [name, named("action", name)]);
  const [words, action, dates] = [
    searchBox("whoOrStore"),
    choice("show", [["", t("filter.all")], ...actions]),
    period(),
  ];
  const records = liveList(
    signal,
    "/v1/audit",
    () => ({ q: words.value.normalize("NFKC").trim(), action: action.value, ...dates.read() }),
    (items) => items.map(auditRow),
    () => t("none"),
  );
  const filters = h("div.stack", { oninput: records.refresh }, words, action, dates.element);
  return h(
    "div.medium",
    h("h1", t("audit")),
    h("p.note", t("auditHint")),
    card(null, filters, records.element),
  );
}
