// What outlives a reload. Each tab has its own copy, and a new tab begins with the latest.
export const recall = (name) => JSON.parse(sessionStorage.getItem(`chat.${name}`) ?? localStorage.getItem(`chat.${name}`));

export function keep(name, value) {
  const text = JSON.stringify(value ?? null);
  if (text === sessionStorage.getItem(`chat.${name}`)) return;
  for (const storage of [sessionStorage, localStorage]) storage.setItem(`chat.${name}`, text);
}
