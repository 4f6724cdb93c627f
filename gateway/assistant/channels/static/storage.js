// What outlives a reload. Each tab has its own copy, and a new tab begins with the latest.
export const recall = (name) => JSON.parse(sessionStorage.getItem(`chat.${name}`) ?? localStorage.getItem(`chat.${name}`));

// Only `lasting` outlives the tab.
export function keep(name, value, lasting = value) {
  const text = JSON.stringify(value ?? null);
  if (text === sessionStorage.getItem(`chat.${name}`)) return;
  sessionStorage.setItem(`chat.${name}`, text);
  localStorage.setItem(`chat.${name}`, JSON.stringify(lasting ?? null));
}
