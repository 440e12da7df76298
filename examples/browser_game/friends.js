// Rankwire keeps no lists of friends. Here they stay on the device, and come by invitation.

const KEY = "orbit.friends";

/** @param {string} player */
export const invitation = (player) => `#${new URLSearchParams({ friend: player })}`;

/**
 * The ids of all who have invited this device, the one in the page's address included.
 * @returns {string[]}
 */
export function friends() {
  const known = JSON.parse(localStorage.getItem(KEY) ?? "[]");
  const inviter = new URLSearchParams(location.hash.slice(1)).get("friend") ?? "";
  // An id that the server refuses would end the view on every visit.
  if (/^[\w:-]{1,64}$/.test(inviter) && !known.includes(inviter)) {
    known.push(inviter);
    localStorage.setItem(KEY, JSON.stringify(known));
  }
  return known;
}
