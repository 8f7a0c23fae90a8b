// Addresses within the page: `#/section/name/name?query`.

export function currentAddress() {
  const [, route, query] = /^#?\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  const [section, ...names] = route.split("/").map(decode);
  return { section, names, query: new URLSearchParams(query) };
}

/** An address typed by hand may hold a stray `%`. @param {string} part */
function decode(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

/** @param {string[]} parts @param {Record<string, string> | URLSearchParams} [query] */
export function address(parts, query) {
  const search = String(new URLSearchParams(query));
  return `#/${parts.map(encodeURIComponent).join("/")}${search && `?${search}`}`;
}

/** @param {...string} parts */
export function go(...parts) {
  location.hash = address(parts);
}

/** Puts a page's state into its address, for reload and Back. @param {URLSearchParams} query */
export function keepQuery(query) {
  const { section, names } = currentAddress();
  history.replaceState(null, "", address([section, ...names], query));
}
