// What outlasts a reload, but not its tab. A browser may forbid even that.
export function load(name, fallback) {
  try {
    return JSON.parse(sessionStorage.getItem(`dolmetsch.${name}`)) ?? fallback;
  } catch {
    return fallback;
  }
}

export function store(name, value) {
  try {
    sessionStorage.setItem(`dolmetsch.${name}`, JSON.stringify(value));
  } catch {
    // The page works without it.
  }
}
