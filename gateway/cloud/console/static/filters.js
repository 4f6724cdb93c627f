// The controls that narrow a list. Back finds them as they were.

import { exactInput, field, h, select } from "./dom.js";
import { secondsOf, t, timeZone } from "./language.js";
import { keep, place } from "./kept.js";

export const searchBox = (name) =>
  keep(
    name,
    exactInput({ type: "search", maxLength: 256, placeholder: t(name), ariaLabel: t(name) }),
    place(),
  );

export const choice = (name, options) => keep(name, select(options, { ariaLabel: t(name) }), place());

/** Two inputs, and their `since` and `until` for a query. The minute of `until` is included. */
export function period() {
  const [since, until] = ["since", "until"].map((name) =>
    keep(name, h("input", { type: "datetime-local" }), place()),
  );
  const seconds = (input, more) => (input.value ? Math.max(secondsOf(input) + more, 0) : null);
  return {
    element: h(
      "details",
      { open: Boolean(since.value || until.value) },
      h("summary", t("chooseDates")),
      h("div.stack", field(t("from"), since), field(t("until"), until, t("inTimeZone", timeZone))),
    ),
    read: () => ({ since: seconds(since, 0), until: seconds(until, 60) }),
  };
}
