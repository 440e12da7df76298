// Keeps the reader's place while data arrives.

import { useLayoutEffect, useRef } from "../vendor/hooks.js";

/**
 * When the focused element is moved, as a row is when a list is sorted anew, a browser either drops
 * the focus or scrolls after it. This undoes both. If the element has gone, the container takes the
 * focus, provided that it has a `tabindex`.
 * @param {{ current: HTMLElement | null }} container
 */
export function useKeptFocus(container) {
  const focused = container.current?.querySelector(":focus"); // before the update is drawn
  const top = focused ? scrollY : 0;
  useLayoutEffect(() => {
    if (!(focused instanceof HTMLElement)) return;
    if (scrollY !== top) scrollTo({ top });
    if (document.activeElement !== document.body) return;
    (focused.isConnected ? focused : container.current)?.focus({ preventScroll: true });
  });
}

/**
 * Keeps selected text selected when its element is moved.
 * @param {{ current: HTMLElement | null }} container
 */
export function useKeptSelection(container) {
  const { anchorNode, anchorOffset = 0, focusNode, focusOffset = 0 } = getSelection() ?? {};
  const text = `${getSelection()}`;
  const wasInside = text && container.current?.contains(anchorNode ?? null);
  useLayoutEffect(() => {
    if (!wasInside || `${getSelection()}` === text) return;
    if (!isPlace(anchorNode, anchorOffset) || !isPlace(focusNode, focusOffset)) return;
    getSelection()?.setBaseAndExtent(anchorNode, anchorOffset, focusNode, focusOffset);
  });
}

/**
 * When `page` changes, scrolls back up to where the container begins. A null `page` stays put.
 * @param {{ current: HTMLElement | null }} container
 * @param {unknown} page
 */
export function useTopOfPage(container, page) {
  const shown = useRef(page);
  useLayoutEffect(() => {
    const top = container.current?.getBoundingClientRect().top ?? 0;
    if (page !== null && page !== shown.current && top < 0) container.current?.scrollIntoView();
    shown.current = page;
  }, [page]);
}

/**
 * Whether a selection can still begin or end there.
 * @param {Node | null | undefined} node
 * @param {number} offset
 * @returns {node is Node}
 */
function isPlace(node, offset) {
  if (!node?.isConnected) return false;
  return offset <= (node instanceof Text ? node.length : node.childNodes.length);
}
