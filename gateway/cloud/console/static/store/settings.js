// The tab for a door's hours and timings, and for replacing the Pi or removing the store.

import { replacePi } from "../add-store.js";
import { remove } from "../api.js";
import { ask } from "../dialog.js";
import { button, field, h, select } from "../dom.js";
import { keep } from "../kept.js";
import { doorName, t } from "../language.js";
import { attempt, noticeArea } from "../notices.js";
import { hoursCard } from "./hours.js";
import { storeLink } from "./links.js";
import { timingsCard } from "./timings.js";

async function removeStore(page, area) {
  const agrees = (hint, label) => ask(t("ask.removeStore", page.name), t(label), h("p", t(hint)), "danger");
  if (!(await agrees("hint.removeStore", "removeStore"))) return;
  await attempt(area, async () => {
    try {
      await remove(page.route);
    } catch (error) {
      if (error.reason !== "has_credentials") throw error;
      if (!(await agrees("hint.hasCredentials", "removeAnyway"))) return;
      await remove(page.route, { force: true });
    }
    location.hash = "at=stores";
  });
}

export function settingsTab(page) {
  const names = Object.keys(page.store.doors);
  const door = keep("door", select(names.map((name) => [name, doorName(page.store, name)])));
  const [cards, area] = [h("div.columns.even"), noticeArea()];
  door.onchange = () => cards.replaceChildren(hoursCard(page, door.value), timingsCard(page, door.value));
  if (names.length) door.onchange();
  const removal = button(t("removeStore"), () => removeStore(page, area), "risky");
  const test = h("a.button", { href: storeLink(page.gateway, "test") }, t("testDoors"));
  const replace = button(t("replacePi"), () => attempt(area, () => replacePi(page.gateway)));
  const buttons = h("div.buttons", test, replace, removal);
  return h("div.stack", names.length > 1 && field(t("door"), door), cards, buttons, area);
}
