// The question before an action, and the showing of a secret.

import { button, h } from "./dom.js";
import { t } from "./language.js";

// The second half of a double tap must not answer the question.
const GUARD_MS = 400;

function open(title, ...children) {
  const dialog = h("dialog", { ariaLabel: title }, h("h2", title), children);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** Resolves to whether the user agreed. */
export function ask(title, agreeLabel, body, kind = "primary") {
  const agree = button(agreeLabel, () => dialog.close("yes"), kind);
  const cancel = button(t("cancel"), () => dialog.close());
  const dialog = open(title, body, h("div.buttons", cancel, agree));
  agree.disabled = true;
  setTimeout(() => (agree.disabled = false), GUARD_MS);
  cancel.focus();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes")),
  );
}

/** Shows something until the user closes it. The signal that it returns then aborts. */
export function tell(title, ...body) {
  const closed = new AbortController();
  const dialog = open(
    title,
    body,
    h(
      "div.buttons",
      button(t("done"), () => dialog.close()),
    ),
  );
  dialog.addEventListener("close", () => closed.abort());
  return closed.signal;
}

export const closeDialogs = () => document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
