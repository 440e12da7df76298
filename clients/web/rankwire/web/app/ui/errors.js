// What each error code means, in the reader's language.

import { addMessages, language, t } from "../i18n.js";

const en = {
  "error.bad_request": "The server cannot use these values",
  "error.unauthenticated": "The token is not valid, or has expired",
  "error.forbidden": "This is not public",
  "error.not_found": "Not found",
  "error.conflict": "This does not fit how things stand now",
  "error.overflow": "That number is too large",
  "error.rejected": "The rules of this board refuse that score",
  "error.not_open": "This has not begun yet",
  "error.closed": "This is over, and can no longer change",
  "error.full": "There is no place left",
  "error.not_joined": "This player has not joined",
  "error.no_attempts": "This player has no attempts left",
  "error.banned": "This player is banned",
  "error.erased": "This player has been erased",
  "error.expired": "The request came too late",
  "error.too_large": "That is too long",
  "error.rate_limited": "Too many requests. Wait a moment",
  "error.overloaded": "The server is busy. Wait a moment",
  "error.unavailable": "The server cannot be reached",
  "error.other": "That did not work",
};

addMessages({
  en,
  de: {
    "error.bad_request": "Der Server kann diese Angaben nicht verwenden",
    "error.unauthenticated": "Das Token ist ungültig oder abgelaufen",
    "error.forbidden": "Das ist nicht öffentlich",
    "error.not_found": "Nicht gefunden",
    "error.conflict": "Das passt nicht zum aktuellen Stand",
    "error.overflow": "Diese Zahl ist zu groß",
    "error.rejected": "Die Regeln dieser Bestenliste lassen das Ergebnis nicht zu",
    "error.not_open": "Das hat noch nicht begonnen",
    "error.closed": "Das ist vorbei und lässt sich nicht mehr ändern",
    "error.full": "Es ist kein Platz mehr frei",
    "error.not_joined": "Diese Person nimmt nicht teil",
    "error.no_attempts": "Diese Person hat keine Versuche mehr",
    "error.banned": "Diese Person ist gesperrt",
    "error.erased": "Die Daten dieser Person wurden gelöscht",
    "error.expired": "Die Anfrage kam zu spät",
    "error.too_large": "Das ist zu lang",
    "error.rate_limited": "Zu viele Anfragen. Bitte kurz warten",
    "error.overloaded": "Der Server ist ausgelastet. Bitte kurz warten",
    "error.unavailable": "Der Server ist nicht erreichbar",
    "error.other": "Das hat nicht geklappt",
  },
});

/**
 * Returns a `title` in the reader's language, and the server's own `message`. That is always
 * English, so `isForeign` says to put it behind a disclosure.
 * @param {unknown} error
 */
export function explain(error) {
  const { code, message = "" } = /** @type {{ code?: string, message?: string }} */ (error);
  const key = `error.${code}`;
  return { title: t(key in en ? key : "error.other"), message, isForeign: language() !== "en" };
}
