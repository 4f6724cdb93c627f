// The frame of the page: who is signed in, which view is shown, and whether it is live.

import { accountView, signInView } from "./account.js";
import { addStoreView } from "./add-store.js";
import { accessView, auditView } from "./admin.js";
import { Refused, get, may, session } from "./api.js";
import { closeDialogs } from "./dialog.js";
import { button, fill, h } from "./dom.js";
import { locale, moment, switchLanguage, t } from "./language.js";
import { live } from "./live.js";
import { readError, refusalText } from "./notices.js";
import { storeView } from "./store/page.js";
import { storesView } from "./stores.js";

const SESSION = "/console/api/session";
const VIEWS = new Map([
  ["store", storeView],
  ["add", addStoreView],
  ["access", accessView],
  ["audit", auditView],
  ["account", accountView],
]);
const [header, banner, main] = ["header", "#banner", "main"].map((each) => document.querySelector(each));
let leaving = new AbortController();

function draw(message) {
  leaving.abort();
  leaving = new AbortController();
  closeDialogs();
  document.documentElement.lang = locale;
  const [name, ...parts] = new URLSearchParams(location.hash.slice(1)).get("at")?.split("/") ?? [];
  const view = VIEWS.get(name) ?? storesView;
  main.replaceChildren(
    session.user ? view({ signal: leaving.signal, parts, redraw }) : signInView(redraw, message),
  );
  drawHeader();
  drawFreshness();
}

const redraw = () => draw();

function drawHeader() {
  const link = (at, label) => h("a", { href: `#at=${at}` }, label);
  const other = button(
    t("otherLanguage"),
    () => {
      switchLanguage();
      draw();
    },
    "plain",
  );
  const links = may("admin") && h("span.wide-only", link("access", t("access")), link("audit", t("audit")));
  header.replaceChildren(
    h("a.home", { href: "#" }, h("img", { src: "icon.svg", alt: "" }), t(session.user ? "stores" : "title")),
    h("nav", session.user && [links, link("account", t("menu"))], other),
  );
}

function drawFreshness() {
  const behind = live.behind();
  const stale = behind.length > 0;
  const refusal = behind.find((feed) => feed.error instanceof Refused)?.error;
  const updatedAt = Math.min(...behind.map((feed) => feed.updatedAt ?? Infinity));
  const since = Number.isFinite(updatedAt) ? t("shownAsOf", moment(updatedAt)) : "";
  document.body.classList.toggle("stale", stale);
  document.title = stale ? `${t("notLive")} · ${t("title")}` : t("title");
  fill(banner, stale && h("p", refusal ? refusalText(refusal) : [h("strong", t("noService")), " ", since]));
}

async function start(message) {
  try {
    session.user = await get(SESSION);
    draw(message);
  } catch (error) {
    main.replaceChildren(readError(error));
    setTimeout(() => start(message), 2000);
  }
}

// The session has ended, or somebody has signed in as another user in another tab.
session.onEnded = () => {
  session.user = null;
  leaving.abort();
  closeDialogs();
  main.replaceChildren();
  start(t("signedOut"));
};
live.onChange = drawFreshness;
addEventListener("hashchange", () => {
  draw();
  scrollTo(0, 0);
});
start();
