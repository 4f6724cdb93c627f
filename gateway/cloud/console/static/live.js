// Keeps the page up to date, and says so when it is not.
//
// What the page shows counts as live only for a few seconds after it was asked for. So a server that hangs, and
// a phone that slept, look the same as a server that is down.

import { list, now } from "./api.js";
import { button, fill, h } from "./dom.js";
import { place } from "./kept.js";
import { t } from "./language.js";

const EVERY_MS = 2000;
const FRESH_FOR_MS = 6000;
const PAGE_SIZE = 30;

const feeds = new Set();

/** Asks with `load` again and again, and calls `draw(data, fresh)`. It ends when `signal` aborts. */
export class Feed {
  #load;
  #draw;
  #everyMs;
  #turn = 0;
  #loading = false;
  #askedAt = 0;
  #freshSince = Date.now();
  data = undefined;
  error = null;
  updatedAt = null;
  fresh = true;

  constructor(signal, load, draw, everyMs = EVERY_MS) {
    [this.#load, this.#draw, this.#everyMs] = [load, draw, everyMs];
    if (signal.aborted) return;
    feeds.add(this);
    signal.addEventListener("abort", () => feeds.delete(this));
    this.refresh();
  }

  async refresh() {
    const turn = ++this.#turn;
    const [askedAt, updatedAt] = [Date.now(), now()];
    [this.#loading, this.#askedAt] = [true, askedAt];
    const answer = await this.#load().then(
      (data) => ({ data }),
      (error) => ({ error }),
    );
    if (turn !== this.#turn || !feeds.has(this)) return;
    [this.#loading, this.error] = [false, answer.error ?? null];
    if (!this.error) [this.data, this.#freshSince, this.updatedAt] = [answer.data, askedAt, updatedAt];
    this.#show();
  }

  check() {
    if (this.fresh && !this.#isFresh()) this.#show();
    const due = Math.abs(Date.now() - this.#askedAt) >= (this.fresh ? this.#everyMs : EVERY_MS);
    if (due && !this.#loading && !document.hidden) this.refresh();
  }

  #isFresh() {
    return !this.error && Math.abs(Date.now() - this.#freshSince) < this.#everyMs - EVERY_MS + FRESH_FOR_MS;
  }

  #show() {
    this.fresh = this.#isFresh();
    if (this.data !== undefined) this.#draw(this.data, this.fresh);
    live.onChange();
  }
}

export const live = {
  onChange() {},
  /** The feeds that are out of date. */
  behind: () => [...feeds].filter((feed) => !feed.fresh),
  /** After a change. The store's new status follows a moment behind its result, so this asks twice. */
  refresh() {
    for (const delayMs of [0, 800]) setTimeout(() => feeds.forEach((feed) => feed.refresh()), delayMs);
  },
};

/** A list from the API that keeps itself up to date, with a button for more. `draw` returns its rows. */
export function liveList(signal, route, query, draw, empty, pageSize = PAGE_SIZE) {
  const kept = place();
  const count = () => kept.get(route) ?? pageSize;
  const rows = h("ul.rows", h("li.empty", t("loading")));
  const more = button(
    t("showMore"),
    () => {
      kept.set(route, count() + pageSize);
      feed.refresh();
    },
    "wide",
  );
  more.hidden = true;
  const feed = new Feed(
    signal,
    () => list(route, query(), count()),
    (page, fresh) => {
      fill(rows, page.items.length ? draw(page.items, fresh) : h("li.empty", empty()));
      more.hidden = !page.more;
    },
  );
  return { element: h("div.fades", rows, more), refresh: () => feed.refresh() };
}

const checkAll = () => feeds.forEach((feed) => feed.check());
setInterval(checkAll, 250);
document.addEventListener("visibilitychange", checkAll);
