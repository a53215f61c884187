// The part of the address after the #: a tab, and a place in it, as in #review?eval=000&episode=3&frame=12.

export function addressed() {
  const [tab, query] = location.hash.slice(1).split("?");
  return { tab, place: Object.fromEntries(new URLSearchParams(query)) };
}

export function fragment(tab, place = {}) {
  const query = String(new URLSearchParams(Object.entries(place).filter(([, value]) => value != null)));
  return `#${tab}${query && "?"}${query}`;
}

/** A link within this page. A bare fragment would be taken as relative to the <base>. */
export const addressOf = (tab, place) => `${location.href.split("#")[0]}${fragment(tab, place)}`;

export const setAddress = (tab, place) => history.replaceState(null, "", addressOf(tab, place));
