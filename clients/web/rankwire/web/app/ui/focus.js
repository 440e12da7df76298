// Keeps the reader's place while data arrives.

import { useLayoutEffect } from "../vendor/hooks.js";

/**
 * A browser drops the focus of an element that is moved, as a row is when a list is sorted anew.
 * This gives it back. If the element has gone, the container takes it, if it has a `tabindex`.
 * @param {{ current: HTMLElement | null }} container
 */
export function useKeptFocus(container) {
  const focused = container.current?.querySelector(":focus"); // before the update is drawn
  useLayoutEffect(() => {
    if (!(focused instanceof HTMLElement) || focused.matches(":focus")) return;
    if (document.activeElement !== document.body) return;
    (focused.isConnected ? focused : container.current)?.focus({ preventScroll: true });
  });
}
