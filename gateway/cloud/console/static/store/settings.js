// The tab for a door's hours and timings.

import { field, h, select } from "../dom.js";
import { t } from "../language.js";
import { hoursCard } from "./hours.js";
import { timingsCard } from "./timings.js";

export function settingsTab(page) {
  const names = Object.keys(page.store.doors);
  const [door, cards] = [select(names.map((name) => [name, name])), h("div.columns.even")];
  door.onchange = () => cards.replaceChildren(hoursCard(page, door.value), timingsCard(page, door.value));
  if (names.length) door.onchange();
  return h("div.stack", names.length > 1 && field(t("door"), door), cards);
}
