// The frame of the page: who is signed in, which view is shown, and whether it is live.

import { accountView, signInView } from "./account.js";
import { addStoreView } from "./add-store.js";
import { accessView, auditView, issuedView } from "./admin.js";
import { alertsOnTop, alertsView } from "./alerts.js";
import { Refused, get, may, session } from "./api.js";
import { closeDialogs } from "./dialog.js";
import { button, fill, h } from "./dom.js";
import { drafts, forgetAll, place } from "./kept.js";
import { locale, moment, switchLanguage, t } from "./language.js";
import { Feed, live } from "./live.js";
import { notice, readError, refusalText } from "./notices.js";
import { peopleView, personView } from "./people.js";
import { staffView } from "./staff.js";
import { storeView } from "./store/page.js";
import { storesView } from "./stores.js";
import { timelineView } from "./timeline.js";

const SESSION = "/console/api/session";
const VIEWS = new Map([
  ["store", storeView],
  ["add", addStoreView],
  ["alerts", alertsView],
  ["access", accessView],
  ["audit", auditView],
  ["issued", issuedView],
  ["account", accountView],
  ["timeline", timelineView],
  ["people", peopleView],
  ["person", personView],
  ["staff", staffView],
]);
const ROLES = new Map(Object.entries({ add: "admin", access: "admin", audit: "admin", staff: "operator" }));
const CHECK_ROLE_EVERY_MS = 4000;
const [header, banner, main] = ["header", "#banner", "main"].map((each) => document.querySelector(each));
// Made once, because it could not be loaded again while the service is down.
const icon = h("img", { src: "icon.svg", alt: "" });
let leaving = new AbortController();
let shown = new Map();

const forbiddenView = () => notice("warn", t("problem.forbidden"));

function draw(message) {
  shown.set("position", [scrollY, main.offsetHeight]);
  shown = place();
  leaving.abort();
  leaving = new AbortController();
  closeDialogs();
  document.documentElement.lang = locale;
  const [name, ...parts] = new URLSearchParams(location.hash.slice(1)).get("at")?.split("/") ?? [];
  const view = may(ROLES.get(name) ?? "viewer") ? (VIEWS.get(name) ?? storesView) : forbiddenView;
  // Until its lists have loaded, the view would be too short for the position.
  const [top, height] = shown.get("position") ?? [0, 0];
  main.style.minHeight = `${top && height}px`;
  main.replaceChildren(
    session.user ? view({ signal: leaving.signal, parts, redraw }) : signInView(redraw, message),
  );
  if (session.user && [storesView, storeView].includes(view)) {
    main.prepend(alertsOnTop(leaving.signal, parts[0]));
  }
  scrollTo(0, top);
  if (session.user) new Feed(leaving.signal, () => get(SESSION), followRole, CHECK_ROLE_EVERY_MS);
  drawHeader();
  drawFreshness();
}

function followRole(user) {
  if (user?.name !== session.user?.name || user?.role === session.user?.role) return;
  session.user.role = user.role;
  draw();
}

/** After a sign-in or a sign-out. */
function redraw() {
  forgetAll();
  draw();
}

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
  const links = h(
    "span.wide-only",
    link("timeline", t("timeline")),
    may("admin") && [link("access", t("access")), link("audit", t("audit"))],
  );
  header.replaceChildren(
    h("a.home", { href: "#at=stores" }, icon, t(session.user ? "stores" : "title")),
    h("nav", session.user && [link("people", t("people")), links, link("account", t("menu"))], other),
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
  forgetAll();
  start(t("signedOut"));
};
live.onChange = drawFreshness;
history.scrollRestoration = "manual";
addEventListener("hashchange", () => {
  drafts.clear();
  draw();
});
start();
