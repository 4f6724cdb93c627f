// Signing in, and the user's own menu.

import { may, post, remove, session } from "./api.js";
import { button, card, exactInput, field, fill, form, h } from "./dom.js";
import { keep } from "./kept.js";
import { named, t } from "./language.js";
import { attempt, notice, noticeArea, readError } from "./notices.js";

const passwordInput = (autocomplete, more) =>
  keep(autocomplete, h("input", { type: "password", required: true, maxLength: 256, autocomplete, ...more }));

export function signInView(redraw, message) {
  const name = exactInput({ required: true, maxLength: 64, autocomplete: "username" });
  const password = passwordInput("current-password");
  const area = noticeArea();
  fill(area, message && notice("warn", message));
  async function signIn() {
    session.user = await post("/console/api/session", { name: name.value, password: password.value });
    redraw();
  }
  return h(
    "div.narrow",
    card(
      null,
      h("h1", t("signIn")),
      !isSecureContext && notice("warn", t("notEncrypted")),
      form(
        t("signIn"),
        () => attempt(area, signIn, readError),
        field(t("userName"), keep("name", name)),
        field(t("password"), password),
      ),
      area,
      h("p.note", t("forgotPassword")),
    ),
  );
}

export function accountView({ redraw }) {
  const [password, fresh] = [
    passwordInput("current-password"),
    passwordInput("new-password", { minLength: 12 }),
  ];
  const [passwordArea, signOutArea] = [noticeArea(), noticeArea()];
  async function change() {
    session.user = await post("/console/api/password", {
      password: password.value,
      new_password: fresh.value,
    });
    password.form.reset();
    fill(passwordArea, notice("good", t("passwordChanged")));
  }
  async function signOut() {
    await remove("/console/api/session");
    session.user = null;
    location.hash = "";
    redraw();
  }
  const link = (at, label) => h("a.button", { href: `#at=${at}` }, label);
  return h(
    "div.narrow",
    card(
      null,
      h("h1", session.user.name),
      h("p.note", named("role", session.user.role)),
      may("admin") && [link("add", t("addStore")), link("access", t("access")), link("audit", t("audit"))],
      button(t("signOut"), () => attempt(signOutArea, signOut)),
      signOutArea,
    ),
    card(
      t("changePassword"),
      form(
        t("changePassword"),
        () => attempt(passwordArea, change),
        // A password manager needs it.
        h("input", { hidden: true, autocomplete: "username", value: session.user.name }),
        field(t("presentPassword"), password),
        field(t("newPassword"), fresh, t("problem.short_password")),
      ),
      passwordArea,
    ),
  );
}
