// Making, changing, emptying and deleting a board.

import { RankwireError } from "../../js/rankwire.js";
import { h } from "../dom.js";
import { go, href } from "../router.js";
import { ask, choice, field, pairs, tick } from "./dialog.js";
import { named } from "./parts.js";
import { scoreInput } from "./record-actions.js";
import { say } from "./words.js";

/** @import { BoardInfo } from "../../js/types.js" */
/** @import { Page } from "./parts.js" */
/** @import { Word } from "./words.js" */

/** By the word for each setting, its values: the default first. */
const OPTIONS = {
  order: ["desc", "asc"],
  operator: ["best", "set", "increment", "decrement"],
  score_type: ["float", "int64"],
  format: ["points", "time_ms"],
  ties: ["player", "earliest", "latest"],
  ranks: ["ordinal", "competition", "dense"],
  submit: ["server", "player"],
  seasons: ["none", "manual", "daily", "weekly", "monthly"],
};

/** @param {Page} page */
export function defineBoard({ client, signal }) {
  const name = h("input", { required: true, spellcheck: "false", autocapitalize: "none" });
  const title = h("input", { dir: "auto" });
  const isPublic = h("input", { type: "checkbox" });
  const rules = choices(/** @type {(keyof typeof OPTIONS)[]} */ (Object.keys(OPTIONS)));
  ask({
    title: "board.new",
    text: say("board.new.text"),
    fields: [
      pairs(field(say("id"), name), field(say("title"), title), rules.fields),
      tick(say("public.label"), isPublic),
    ],
    confirm: "board.create",
    weight: "logged",
    done: "board.created",
    async run(reason) {
      const board = name.value.trim();
      // The same op changes a board that is there already.
      const { boards } = await client.call("boards", { prefix: board, limit: 1 });
      if (boards[0]?.board === board) {
        throw new RankwireError("conflict", "there is a board with this id; choose another");
      }
      const { seasons, score_type: score, ...others } = rules.values();
      const schedule = seasons === "manual" ? { manual: true } : { calendar: seasons };
      // Without seasons, what a family in the config says of them must go too.
      const timing =
        seasons === "none" ? { season: null, all_time: null, rewards: null } : { season: schedule };
      const shown = { title: title.value || null, public: isPublic.checked };
      const settings = { ...others, ...shown, ...timing, score };
      await client.call("board.define", { board, settings, reason });
      if (!signal.aborted) go(href(["boards", board]));
    },
  });
}

/**
 * Offers only what can change while the board holds scores.
 * @param {Page} page
 * @param {BoardInfo} info
 */
export function editBoard({ client }, info) {
  const { board } = info;
  const title = h("input", { value: info.title, dir: "auto" });
  const isPublic = h("input", { type: "checkbox", checked: info.public });
  const rules = choices(["format", "ranks", "submit"], info);
  const [min, max] = [scoreInput(info, info.min_score), scoreInput(info, info.max_score)];
  ask({
    title: "board.edit",
    subject: named(board, info.title),
    text: say("board.edit.text"),
    fields: [
      pairs(
        field(say("title"), title),
        rules.fields,
        field(say("min_score"), min.input),
        field(say("max_score"), max.input),
      ),
      tick(say("public.label"), isPublic),
    ],
    confirm: "save",
    weight: "logged",
    done: "saved",
    run(reason) {
      const bounds = { min_score: min.read(), max_score: max.read() };
      const shown = { title: title.value || null, public: isPublic.checked };
      const settings = { ...rules.values(), ...bounds, ...shown };
      return client.call("board.define", { board, settings, reason });
    },
  });
}

/**
 * @param {Page} page
 * @param {BoardInfo} info
 */
export function resetBoard({ client }, { board, title }) {
  ask({
    title: "board.reset.title",
    subject: named(board, title),
    text: say("board.reset.text"),
    confirm: "board.reset",
    weight: "final",
    done: "board.reset.done",
    run: (reason) => client.call("board.reset", { board, reason }),
  });
}

/**
 * @param {Page} page
 * @param {BoardInfo} info
 */
export function deleteBoard({ client, signal }, { board, title }) {
  ask({
    title: "board.delete.title",
    subject: named(board, title),
    text: say("board.delete.text"),
    confirm: "board.delete",
    weight: "final",
    done: "board.delete.done",
    async run(reason) {
      await client.call("board.delete", { board, reason });
      if (!signal.aborted) go(href(["boards"]));
    },
  });
}

/**
 * @param {(keyof typeof OPTIONS)[]} settings
 * @param {object} [current]
 */
function choices(settings, current = {}) {
  const selects = settings.map((setting) => {
    const label = (/** @type {string} */ value) => say(/** @type {Word} */ (`${setting}.${value}`));
    const options = OPTIONS[setting].map((value) => /** @type {const} */ ([value, label(value)]));
    return { setting, select: choice(options, Reflect.get(current, setting)) };
  });
  return {
    fields: selects.map(({ setting, select }) => field(say(setting), select)),
    values: () => Object.fromEntries(selects.map(({ setting, select }) => [setting, select.value])),
  };
}
