// One reader: a keypad, a card field, a scanner, and its faults.
import { button, element, health, live, notice, post, route, row, simulator, toggle } from "./controls.js";
import { present } from "./people.js";

const KEYS = [..."123456789*0#"];
const KEY_NAMES = { "*": "clear", "#": "enter" };
const FORMATS = { decimal: "Decimal", hex: "Hexadecimal", rdm6300: "RDM6300" };
const FAULTS = {
  noise: "Noise", half: "Half a code", doubled: "Doubled code", endless: "Endless line", repeats: "Repeats",
  split: "Split code",
};

export function readerTrouble(name) {
  const { plugged, faults } = simulator.state.readers[name];
  if (!plugged) return "unplugged";
  return Object.values(faults).includes(true) ? "spoiling codes" : "";
}

export function readerCard(name) {
  const id = `reader-${name}`;
  const reader = () => simulator.state.readers[name];
  const set = (body) => post(route("readers", name), body);
  const use = (body) => present(name, body, { send: set, state: () => simulator.state, notice });
  // A field and the button that presents what is in it. Enter does the same.
  const presenter = (field, label, action, attributes) => {
    const input = element("input", {
      test: `${id}-${field}-text`, "aria-label": label, placeholder: label, autocomplete: "off", ...attributes,
    });
    const submit = button(`${id}-${field}`, action, () =>
      (input.value.trim() ? use({ [field]: input.value }) : notice(`Fill in “${label}” first.`)));
    input.addEventListener("keydown", ({ key }) => key === "Enter" && submit.click());
    return [input, submit];
  };
  const signals = () => (reader().light === null ? "" : `light ${reader().light}, ${reader().beeps} beeps`);
  return element("section", { class: "card", test: id },
    element("h2", {}, name, element("small", {}, `${reader().kind} reader`)),
    element("div", { class: "buttons" },
      health(`${id}-health`, () => readerTrouble(name), "plugged in"),
      live("small", { test: `${id}-signals` }, signals)),
    row("Keypad", "keypad", ...KEYS.map((key) => button(`${id}-key-${KEY_NAMES[key] ?? key}`,
      key in KEY_NAMES ? `${key} ${KEY_NAMES[key]}` : key, () => use({ keys: key })))),
    row("Whole PIN", "field", ...presenter("pin", "PIN", "Type", { inputmode: "numeric" })),
    row("Card", "field", ...presenter("card", "Card number", "Present", { inputmode: "numeric" })),
    row("Card format", "",
      ...Object.keys(reader().card_formats).map((format) =>
        toggle(`${id}-${format}`, FORMATS[format], () => reader().card_formats[format], () => set({ card_format: format }))),
      toggle(`${id}-reverse`, "Reverse bytes", () => reader().reverse_bytes, (on) => set({ reverse_bytes: on }))),
    row("Scanner", "field", ...(reader().scans ? presenter("scan", "Text of a pass", "Scan", {}) : [])),
    row("Faults", "",
      toggle(`${id}-unplug`, "Unplug", () => !reader().plugged, (on) => set({ plugged: !on })),
      ...Object.keys(reader().faults).map((fault) =>
        toggle(`${id}-${fault}`, FAULTS[fault], () => reader().faults[fault], (on) => set({ faults: { [fault]: on } })))),
    element("small", {}, "A fault spoils whole codes. It does not touch single keys of the keypad."));
}
