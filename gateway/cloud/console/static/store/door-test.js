// Testing each door with the person on site. Each tick is something that the store reported since this began.

import { list, now } from "../api.js";
import { fill, h } from "../dom.js";
import { place } from "../kept.js";
import { clock, t } from "../language.js";
import { Feed } from "../live.js";
import { notice, sign } from "../notices.js";
import { doorsPanel } from "./doors.js";

// The sensor that each check needs, and the record that passes it. Readings alone could miss a short pulse.
const CHECKS = {
  released: ["lock", (record) => record.outcome === "confirmed" && record.evidence === "lock"],
  opened: ["contact", (record) => record.event === "door_opened"],
  closed: ["contact", (record) => record.event === "door_closed"],
  relocked: ["lock", (record) => record.event === "relocked"],
  exit: [null, (record) => record.event === "exit_pressed"],
};
const MOST_RECORDS = 1000;

function checklist(page, door, records) {
  const own = records.filter((record) => record.door === door);
  const evidence = own.filter((record) => record.outcome === "confirmed").map((record) => record.evidence);
  // Without a sensor, the lock's reading is only the relay's.
  const noLockSensor = !evidence.includes("lock") && evidence.some((each) => ["relay", "door"].includes(each));
  const unread = (sensor) =>
    (sensor === "lock" && noLockSensor) || (page.known && page.store.doors[door][sensor] === "unknown");
  const row = ([name, [sensor, passes]]) => {
    const seen = !unread(sensor) && own.find(passes);
    const detail = seen ? clock(seen.at) : t(unread(sensor) ? "test.noSensor" : "test.notYet");
    return h("li.record", sign(seen ? "good" : "plain"), h("div", t(`test.${name}`)), h("small", detail));
  };
  return [
    h("ul.rows", Object.entries(CHECKS).map(row)),
    ["lock", "contact"].some(unread) && notice("warn", t("test.noSensor"), t("test.noSensorHint", door)),
  ];
}

export function testTab(page) {
  if (!place().has("since")) place().set("since", now());
  const query = { gateway: page.gateway, since: place().get("since"), order: "newest" };
  const lists = new Map();
  let records = [];
  const update = () =>
    lists.forEach((element, door) => page.store.doors[door] && fill(element, checklist(page, door, records)));
  const panel = doorsPanel(page, (door) => lists.set(door, h("div.stack.fades")).get(door));
  page.onUpdate.push(update);
  new Feed(
    page.signal,
    () => list("/v1/events", query, MOST_RECORDS),
    ({ items }) => {
      records = items;
      update();
    },
  );
  return h("div.narrow.stack", h("h2", t("testDoors")), h("p", t("test.hint")), panel);
}
