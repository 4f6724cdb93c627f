// Building the page. A string always becomes a text node, never markup.

const shown = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** `h("p.note", {hidden: true}, "text")`. The properties may be left out, and empty children are skipped. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  element.append(...shown(children));
  return Object.assign(element, properties);
}

/** Leaves the element alone if it would look the same, so that a refresh takes away no tap or selection. */
export function fill(element, ...children) {
  const fresh = h("div", ...children);
  const before = element.childNodes;
  const same = (child, index) => child.isEqualNode(before[index]);
  if (before.length !== fresh.childNodes.length || ![...fresh.childNodes].every(same)) {
    element.replaceChildren(...fresh.childNodes);
  }
}

export const button = (label, onclick, kind) =>
  h(kind ? `button.${kind}` : "button", { type: "button", onclick }, label);

export const field = (label, control, hint) =>
  h("label.field", h("span", label), control, hint && h("small", hint));

/** For ids and names, which a phone must not correct. */
export const exactInput = (properties) =>
  h("input", { autocapitalize: "none", autocomplete: "off", spellcheck: false, ...properties });

/** `options` holds pairs of a value and its label. */
export const select = (options, properties = {}) =>
  h(
    "select",
    properties,
    options.map(([value, label]) => h("option", { value: String(value) }, label)),
  );

export const card = (title, ...children) => h("section.card", title && h("h2", title), children);

export const badge = (tone, text) => h(`span.badge.${tone}`, text);

/** Until `work` has finished, a second press of the form's button does nothing. */
export function form(label, work, ...children) {
  const submit = h("button.primary", label);
  async function onsubmit(event) {
    event.preventDefault();
    if (submit.disabled) return;
    submit.disabled = true;
    try {
      await work();
    } finally {
      submit.disabled = false;
    }
  }
  return h("form", { onsubmit }, children, submit);
}

export function download(blob, name) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
