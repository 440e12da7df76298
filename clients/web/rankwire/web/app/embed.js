// <rankwire-board board="arcade">: a live ranking for any page. See docs/pages.md.

import { Embed } from "./embed/embed.js";
import { chooseLanguage } from "./i18n.js";
import { html } from "./ui/html.js";
import { render } from "./vendor/preact.js";

class RankwireBoard extends HTMLElement {
  static observedAttributes = [
    ...["board", "tournament", "league", "metric", "bracket", "window", "aggregate", "season"],
    ...["scope", "limit", "player", "heading", "tenant", "token", "theme", "silent"],
  ];

  #root = this.attachShadow({ mode: "open" });
  #isDue = false;

  connectedCallback() {
    this.#drawSoon();
  }

  disconnectedCallback() {
    this.#drawSoon();
  }

  attributeChangedCallback() {
    this.#drawSoon();
  }

  /** Once for all the changes of one turn, so an element that is only moved keeps its socket. */
  #drawSoon() {
    if (this.#isDue) return;
    this.#isDue = true;
    queueMicrotask(() => {
      this.#isDue = false;
      const given = [...this.attributes].filter(({ value }) => value);
      const options = Object.fromEntries(given.map(({ name, value }) => [name, value]));
      const isSilent = this.hasAttribute("silent") || options.theme === "overlay";
      chooseLanguage(document.documentElement.lang);
      const embed = html`<${Embed} options=${options} isSilent=${isSilent} />`;
      render(this.isConnected ? embed : null, this.#root);
    });
  }
}

if (!customElements.get("rankwire-board")) customElements.define("rankwire-board", RankwireBoard);
