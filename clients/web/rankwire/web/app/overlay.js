// The overlay for streams: one <rankwire-board>, whose attributes come from the URL.

import "./embed.js";
import { fill, h } from "./dom.js";
import { chooseLanguage, language } from "./i18n.js";
import { currentRoute } from "./router.js";

const SUBJECTS = ["board", "tournament", "league", "metric", "bracket"];
const OPTIONS = ["window", "aggregate", "season", "scope", "limit", "player", "heading"];

function draw() {
  const { path, query } = currentRoute();
  const [section, name] = path;
  chooseLanguage(query.get("lang"));
  document.documentElement.lang = language();
  const element = document.createElement("rankwire-board");
  const subject = SUBJECTS.find((each) => `${each}s` === section);
  if (subject && name) element.setAttribute(subject, name);
  if (subject === "league") element.setAttribute("board", query.get("division") ?? "");
  for (const option of [...OPTIONS, "tenant", "token"]) {
    element.setAttribute(option, query.get(option) ?? "");
  }
  element.setAttribute("theme", query.get("theme") ?? "overlay");
  fill(document.body, h("main", null, h("h1", null, "Rankwire"), element));
}

addEventListener("hashchange", draw);
draw();
