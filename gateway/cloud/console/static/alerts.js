// The alerts that need a person. The service words them, so they read as in the message that brought one here.

import { list, may, path, post } from "./api.js";
import { ask } from "./dialog.js";
import { badge, button, card, fill, h } from "./dom.js";
import { callerName, joined, locale, moment, t } from "./language.js";
import { Feed, live, liveList } from "./live.js";
import { attempt, noticeArea } from "./notices.js";
import { personLink, storeLink } from "./store/links.js";
import { release } from "./store/release.js";

const ROUTE = "/v1/alerts";
const MOST_ON_TOP = 3;
const language = () => locale.slice(0, 2);

/** For a customer who called for a person: the door that they last tried, or their store's entrance. */
function openButton({ gateway, store_name, details: { door } }, area, signal) {
  async function send() {
    const store = h("p", h("strong", store_name ?? gateway));
    if (!(await ask(t("ask.open", door), t("open"), [store, h("p", t("hint.open"))]))) return;
    open.disabled = true;
    await release({ gateway, signal }, area, path`/v1/gateways/${gateway}/doors/${door}/open`, {});
    open.disabled = false;
  }
  const open = button(t("open"), send, "primary");
  return open;
}

function row(alert, area, signal) {
  const acknowledge = () =>
    attempt(area, async () => {
      await post(path`/v1/alerts/${alert.id}/acknowledge`);
      live.refresh();
    });
  const seenBy = alert.acknowledged_by;
  const seen = !seenBy && may("operator") && button(t("acknowledge"), acknowledge);
  const about = [
    h("strong", alert.store_name ?? alert.gateway),
    h("p", alert.text),
    h("small", joined(moment(alert.raised_at), seenBy && t("acknowledgedBy", callerName(seenBy)))),
    h("div.badges", alert.urgent && !seenBy && badge("bad", t("urgent"))),
  ];
  return h(
    "li.entry",
    // With its id, a row is drawn again for a new alert that looks like the last.
    { id: `alert-${alert.id}` },
    alert.gateway ? h("a", { href: storeLink(alert.gateway) }, about) : h("div", about),
    alert.name === "help"
      ? h(
          "div.buttons",
          alert.details.door && may("operator") && openButton(alert, area, signal),
          h("a.button", { href: personLink(alert.details.customer) }, t("theCustomer")),
          seen,
        )
      : seen,
  );
}

export function alertsView({ signal }) {
  const area = noticeArea();
  const rows = (alerts) => alerts.map((alert) => row(alert, area, signal));
  const alerts = liveList(signal, ROUTE, () => ({ language: language() }), rows, () => t("noAlerts"));
  return h("div.medium", card(t("alerts"), area, alerts.element));
}

/** For the top of another view: the first that nobody has acknowledged, of one store or of all. */
export function alertsOnTop(signal, gateway) {
  const [area, rows] = [noticeArea(), h("ul.rows")];
  const all = h("a.button", { href: "#at=alerts" }, t("allAlerts"));
  const element = h("div.medium.fades.on-top", { hidden: true }, card(null, area, rows, all));
  new Feed(
    signal,
    () => list(ROUTE, { gateway, language: language() }, MOST_ON_TOP),
    ({ items }) => {
      const waiting = items.filter((alert) => !alert.acknowledged_by);
      fill(
        rows,
        waiting.map((alert) => row(alert, area, signal)),
      );
      element.hidden = (gateway ? waiting : items).length === 0;
    },
  );
  return element;
}
