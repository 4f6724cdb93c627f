// When each hold ends. A store's status does not say, but the timeline has the commands.

import { get } from "../api.js";

/** By door. A door is left out if another sender held it, because that duration is not known here. */
export async function holdEnds({ gateway, doors }) {
  const ends = new Map();
  const held = Object.keys(doors).filter((door) => doors[door].mode === "hold_open");
  if (!held.length) return ends;
  const latest = async (name, outcome) => (await get("/v1/timeline", { gateway, name, outcome })).items;
  const [changes, holds] = await Promise.all([latest("mode_changed"), latest("hold_open", "confirmed")]);
  for (const door of held) {
    const began = changes.find((each) => each.door === door);
    const own = holds.filter((each) => each.door === door);
    // Of holds that overlap, the later end counts.
    const running = own.slice(0, own.findIndex((each) => each.command_id === began?.command_id) + 1);
    if (began?.mode === "hold_open" && running.length && running.every((each) => each.duration_s)) {
      ends.set(door, Math.max(...running.map((each) => each.at + each.duration_s)));
    }
  }
  return ends;
}
