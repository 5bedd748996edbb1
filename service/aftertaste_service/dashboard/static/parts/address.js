// A view's state is in the address after `#`, so a link shows what its sender saw and no server logs it.

export const pathOf = (segments) => segments.map(encodeURIComponent).join("/");

/** An array repeats its name. An empty value is left out, unless it is in an array. */
export function queryOf(values = {}) {
  const given = Object.entries(values).filter(([, value]) => value || value === 0);
  const text = String(new URLSearchParams(given.flatMap(([name, value]) => [value].flat().map((each) => [name, each]))));
  return text && `?${text}`;
}

export const href = (segments, values) => `#/${pathOf(segments)}${queryOf(values)}`;

export function currentRoute() {
  const [, name, id, query] = /^#?\/?([^/?]*)(?:\/([^?]+)?)?(?:\?(.*))?$/.exec(location.hash);
  return { name, id: id && decode(id), query: new URLSearchParams(query) };
}

/** Records a control's state without showing the view afresh or adding to the history. */
export function remember(values) {
  history.replaceState(history.state, "", (location.hash.split("?")[0] || "#/") + queryOf(values));
}

function decode(segment) {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment; // typed by hand, such as 50%
  }
}
