// Openings by outcome, as stacked bars.

import { get } from "../api.js";
import { card, fill, h, select } from "../dom.js";
import { dayOf, duration, hourOf, joined, t, timeZone } from "../language.js";
import { Feed } from "../live.js";
import { toneOf } from "../notices.js";

const OUTCOMES = ["confirmed", "unknown", "failed"];
const EVERY_MS = 10_000;

const total = (count) => OUTCOMES.reduce((sum, outcome) => sum + count[outcome], 0);

function bars(counts, label) {
  const most = Math.max(2, ...counts.map(total));
  const top = most + (most % 2);
  function bar(count) {
    const parts = OUTCOMES.filter((outcome) => count[outcome]).map((outcome) => {
      const part = h(`div.part.${toneOf(outcome)}`);
      part.style.height = `${(100 * count[outcome]) / top}%`;
      return part;
    });
    const figures = OUTCOMES.map((outcome) => `${t(`count.${outcome}`)} ${count[outcome]}`);
    return h("div.bar", { title: joined(label(count.start), ...figures) }, parts);
  }
  const marks = [0, Math.floor(counts.length / 2), counts.length - 1].map((index) =>
    label(counts[index].start),
  );
  return h(
    "div.plot",
    { role: "img", ariaLabel: t("openings") },
    h(
      "div.scale",
      [top, top / 2, 0].map((value) => h("small", value)),
    ),
    h("div.bars", counts.map(bar)),
    h(
      "div.marks",
      marks.map((mark) => h("small", mark)),
    ),
  );
}

const legend = (counts) =>
  h(
    "div.legend",
    OUTCOMES.map((outcome) =>
      h(
        "span",
        h(`span.part.${toneOf(outcome)}`),
        t(`count.${outcome}`),
        h(
          "strong",
          counts.reduce((sum, count) => sum + count[outcome], 0),
        ),
      ),
    ),
  );

export function plot(page) {
  const spans = [
    ["hour", t("theLast", t("hours24"))],
    ["day", t("theLast", duration(30 * 86400))],
  ];
  const span = select(spans, { ariaLabel: t("period") });
  const picture = h("div.stack.fades");
  async function load() {
    const interval = span.value;
    const { items } = await get("/v1/events/counts", {
      gateway: page.gateway,
      interval,
      time_zone: timeZone,
    });
    return { items, label: interval === "hour" ? hourOf : dayOf };
  }
  const draw = ({ items, label }) => fill(picture, bars(items, label), legend(items));
  const feed = new Feed(page.signal, load, draw, EVERY_MS);
  span.onchange = () => feed.refresh();
  return card(null, h("div.title", h("h2", t("openings")), span), picture);
}
