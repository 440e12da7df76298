// Renders the `App` of a sample and prints each text that it shows. A button is pressed.

import { JSDOM } from "jsdom";
import { createElement } from "react";
import WebSocket from "ws";

const { window } = new JSDOM();
Object.assign(globalThis, { window, document: window.document, WebSocket });
globalThis.navigator ??= window.navigator;
const { createRoot } = await import("react-dom/client");
const { App } = await import("./built/app.js");

const container = document.createElement("div");
let shown;
new window.MutationObserver(() => {
  if (container.textContent === shown) return;
  shown = container.textContent;
  console.log(shown);
  const button = container.querySelector("button");
  if (button && shown === "Join") button.click();
  else if (shown !== "Loading…") process.exit();
}).observe(container, { childList: true, characterData: true, subtree: true });
createRoot(container).render(createElement(App));
