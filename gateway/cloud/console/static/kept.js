// What outlasts a view's elements, which are made anew for another language or role, and after Back.

// What was typed into forms. It ends with the view, so that nobody takes it for what a store holds.
export const drafts = new Map();
const places = new Map();

/** The searches, lengths of lists and position that belong to this entry of the browser's history. */
export function place() {
  if (!history.state) history.replaceState(Math.random(), "");
  if (!places.has(history.state)) places.set(history.state, new Map());
  return places.get(history.state);
}

/** Gives `control` the value that it had under this name. */
export function keep(name, control, kept = drafts) {
  if (kept.has(name)) control.value = kept.get(name).value;
  kept.set(name, control);
  return control;
}

export function forgetAll() {
  drafts.clear();
  places.clear();
}
