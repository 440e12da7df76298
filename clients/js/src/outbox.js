// Keeps writes on the device until they are answered. docs/offline.md gives the rules.
//
// All calls of the client pass through here, so that none overtakes a write that is being saved.
// Each connection gets them from the start, in order. A write has a `key`, so any number of tabs
// may send it, and they need no lock. Its `sent_at` is saved before it is sent from storage. With
// that, the server can refuse a repeat whose receipt has expired.

import { ServerClock } from "./clock.js";
import { decodeRequest } from "./encode.js";
import { fromProblem, RankwireError, toProblem } from "./errors.js";
import { Listeners } from "./listeners.js";
import { explain, targetOf } from "./queue.js";
import { applyChanges, CHARACTERS_MAX, markSent } from "./saved.js";

/** @import { Terms } from "./hello.js" */
/** @import { Pending, Queue, Request } from "./queue.js" */
/** @import { Notes } from "./notes.js" */
/** @import { Outcome, PendingWrite } from "./rankwire.js" */
/** @import { SavedWrite } from "./saved.js" */
/** @import { OutboxStorage } from "./storage.js" */

/**
 * @typedef {object} Call
 * @property {string} body
 * @property {string} [target]
 * @property {((result: any) => void) | null} done  null if nobody waits for it
 * @property {SavedWrite} [write]
 * @property {"new" | "saved" | "unsaved"} [state]  of a write; "unsaved" if saving has failed
 * @property {Pending} [pending]  while the queue has it
 * @property {boolean} [unsure]
 * @property {boolean} [overflows]  there was no room to save it
 * @property {number} [losses]  the count of lost connections, if it was not made while offline
 */

const FRESH_MS = 5000; // a write this young needs no times, and the server's own is the most exact
const RECHECK_MS = 10_000; // for what a closed tab has left, and for a storage that has failed

export class Outbox {
  /** @type {readonly PendingWrite[]} */
  pending = [];
  /** @type {Listeners<readonly PendingWrite[]>} */
  onPending = new Listeners();
  /** @type {Listeners<Outcome>} */
  onOutcome = new Listeners();

  #settings;
  #queue;
  /** @type {string[] | null} null until it is known, and empty if nothing is to be saved */
  #owners = null;
  /** @type {Set<Call>} */
  #queued = new Set();
  /** @type {Set<Call>} these come after those in the queue */
  #waiting = new Set();
  /** @type {Map<Call, RankwireError>} refusals that must be saved before the game hears of them */
  #refused = new Map();
  /** @type {Set<string>} the ids of writes to delete */
  #ended = new Set();
  /** @type {{ hasLoaded: boolean } | null} */
  #link = null;
  #losses = 0;
  /** @type {{ caller: string, clock: ServerClock } | null} from the latest `hello` */
  #server = null;
  /** @type {RankwireError | undefined} while it is known to be offline */
  #lastError;
  /** @type {unknown} why the last save failed */
  #failure = null;
  /** @type {Promise<unknown>} */
  #lastSync = Promise.resolve();
  #isSyncDue = false;
  #isClosed = false;
  /** @type {ReturnType<typeof setInterval> | undefined} */
  #recheck;

  /**
   * @param {{ storage: OutboxStorage, notes: Notes | null, name: string, limit: number }} settings
   * @param {Queue} queue
   */
  constructor(settings, queue) {
    this.#settings = settings;
    this.#queue = queue;
  }

  get isEmpty() {
    return this.#queued.size + this.#waiting.size === 0;
  }

  /**
   * Say whose writes these are, and load what they have left.
   * @param {string[]} owners
   */
  identify(owners) {
    this.#owners = owners;
    for (const call of this.#waiting) this.#note(call);
    this.#sync();
  }

  /**
   * Nothing is saved or given up until `identifying` has settled. Resolves after the first load.
   * @param {Promise<unknown>} identifying
   */
  load(identifying) {
    this.#lastSync = identifying.then(Boolean, Boolean);
    return this.#sync();
  }

  /**
   * @param {Request} request  A write's body must have a `key`.
   * @param {string} id
   */
  add({ body, target, writes, done }, id) {
    /** @type {Call} */
    const call = { body, target, done };
    if (writes) {
      const { caller, clock } = this.#server ?? {};
      call.write = { id, request: body, made_at: Date.now(), skew: clock?.skew(), caller };
      call.state = "new";
      if (!this.#lastError) call.losses = this.#losses;
      this.#sync();
    }
    this.#waiting.add(call);
    if (!writes || this.#waiting.size === 1) this.#release(); // or else after saving
    if (!call.pending) this.#note(call);
    return call;
  }

  /** @param {Call} call */
  #note({ write, state }) {
    const owner = this.#owners?.at(-1);
    if (write && owner && state === "new") this.#settings.notes?.add({ ...write, owner });
  }

  /**
   * Nobody waits for it any more. Returns what to tell the caller.
   * @param {Call} call
   * @param {RankwireError} [cause]  if there is no better one
   */
  giveUp(call, cause) {
    const error = call.pending?.lastError ?? this.#lastError ?? cause;
    const { code, message } = /** @type {RankwireError} */ (error);
    call.done = null;
    if (call.state === "saved" || (call.state === "new" && this.#owners?.length)) {
      const fate = "the write is in the outbox, and will be sent later";
      const details = { retry: false, unsure: true, queued: true, cause: error };
      return new RankwireError(code, `${message} (${fate})`, details);
    }
    const unsure = call.unsure || call.pending?.sent || call.pending?.unsure;
    this.#remove(call);
    const told = explain({ writes: !!call.write, unsure }, /** @type {RankwireError} */ (error));
    if (call.write && this.#owners === null) {
      told.message += "; to save it while there is no token, give the outbox an `owner`";
    } else if (call.write && (call.overflows || this.#failure)) {
      told.message += `; the outbox could not save it: ${this.#failure ?? "it is full"}`;
    }
    return told;
  }

  /** @param {Terms} terms  from each `hello`, also when it renews the token */
  connected(terms) {
    this.#server = { caller: terms.caller ?? "", clock: new ServerClock(terms.now ?? 0) };
    this.#lastError = undefined;
    if (this.#link) return;
    this.#link = { hasLoaded: false };
    this.#recheck = setInterval(() => this.#sync(), RECHECK_MS);
    this.#sync();
  }

  /**
   * The queue must have been told first.
   * @param {RankwireError} error
   */
  disconnected(error) {
    clearInterval(this.#recheck);
    this.#link = null;
    this.#lastError = error;
    this.#losses++;
    for (const call of this.#queued) {
      const pending = /** @type {Pending} */ (call.pending);
      call.unsure ||= pending.unsure;
      call.pending = undefined;
      this.#queue.abandon(pending);
    }
    this.#waiting = new Set([...this.#queued, ...this.#waiting]);
    this.#queued.clear();
    this.#sync();
  }

  /** Fail the waiting calls with the error that ended the connection. Saved writes stay. */
  failAll() {
    for (const call of [...this.#waiting]) call.done?.(this.giveUp(call));
  }

  /** Writes that are being saved fail afterwards, when their fate is known. */
  close() {
    this.#lastSync.then(() => {
      this.#isClosed = true;
      this.failAll();
    });
  }

  /** Hand the queue the calls that may go now. Only what is not saved may pass a saved write. */
  #release() {
    if (!this.#link?.hasLoaded) return;
    const stamp = this.#stamp();
    const held = new Set(); // the targets of the writes that must wait
    for (const call of this.#waiting) {
      const { write, state, target } = call;
      const isUnmarked = state === "saved" && write?.sent_at === undefined;
      const isBehind = held.has(target) && (write || !this.#failure);
      if (isUnmarked || isBehind || (held.size && write && state !== "unsaved")) {
        if (write) held.add(target);
        continue;
      }
      if (write && stamp) {
        markSent(write, stamp);
        this.#note(call);
        const isOfAFormerGuest = !call.done && write.owner && write.owner !== this.#owners?.at(-1);
        if (write.caller !== stamp.caller || isOfAFormerGuest) {
          this.#finish(call, madeByAnother());
          continue;
        }
      }
      this.#waiting.delete(call);
      this.#queued.add(call);
      call.pending = this.#queue.add({
        body: call.body,
        target: call.target,
        writes: Boolean(write),
        times: write && (() => this.#times(call)),
        done: (result) => this.#finish(call, result),
      });
    }
  }

  #stamp() {
    if (!this.#link || !this.#server) return null;
    const { caller, clock } = this.#server;
    return { caller, skew: clock.skew(), sent_at: clock.earliest() };
  }

  /** @param {Call} call */
  #times({ write, losses }) {
    const { made_at, skew, sent_at, undated } = /** @type {Required<SavedWrite>} */ (write);
    if (losses === this.#losses && Math.abs(Date.now() - made_at) < FRESH_MS) return "";
    return `,"sent_at":${sent_at}${undated ? "" : `,"made_at":${Math.max(0, made_at + skew)}`}`;
  }

  /**
   * @param {Call} call
   * @param {unknown} result
   */
  #finish(call, result) {
    if (result instanceof RankwireError && call.write && call.state !== "unsaved") {
      // If the game heard first, it might repeat a write that a restart would also send again.
      this.#leaveLine(call);
      this.#refused.set(call, result);
      this.#sync();
    } else {
      this.#tell(call, result);
    }
  }

  /**
   * @param {Call} call
   * @param {unknown} result
   */
  #tell(call, result) {
    this.#remove(call);
    if (call.done) {
      call.done(result);
    } else if (call.write) {
      const write = describe(call.write);
      if (!(result instanceof RankwireError)) this.onOutcome.emit({ write, answer: result });
      else if (this.onOutcome.isEmpty) console.error(`rankwire: ${write.op}:`, result);
      else this.onOutcome.emit({ write, error: result });
    }
  }

  /** @param {Call} call */
  #remove(call) {
    this.#leaveLine(call);
    if (!call.write || call.state === "unsaved") return;
    this.#settings.notes?.remove(call.write.id);
    this.#ended.add(call.write.id);
    this.#sync();
  }

  /** @param {Call} call */
  #leaveLine(call) {
    if (this.#queued.delete(call) && call.pending) this.#queue.abandon(call.pending);
    this.#waiting.delete(call);
  }

  /** Save and load, once for all that happens before the storage is free. */
  #sync() {
    if (this.#isSyncDue) return this.#lastSync;
    this.#isSyncDue = true;
    this.#lastSync = this.#lastSync.then(async () => {
      this.#isSyncDue = false;
      if (this.#owners) await this.#exchange(this.#owners);
    });
    return this.#lastSync;
  }

  /** @param {string[]} owners */
  async #exchange(owners) {
    const [link, refused, ended] = [this.#link, new Map(this.#refused), new Set(this.#ended)];
    for (const call of this.#waiting) {
      // There may be room now. A write that nobody waits for has been reported as queued.
      if (call.overflows || (call.state === "unsaved" && !call.done)) call.state = "new";
    }
    const added = [...this.#queued, ...this.#waiting].filter(({ state }) => state === "new");
    const writes = new Map(added.flatMap(({ write }) => (write ? [[write.id, write]] : [])));
    const { notes, limit } = this.#settings;
    const left = notes
      ?.read()
      .filter(({ id, owner = "" }) => owners.includes(owner) && !writes.has(id));
    const saved = await this.#save({
      owners,
      added: [...(left ?? []), ...writes.values()],
      refused: new Map([...refused].map(([{ write }, e]) => [write?.id ?? "", toProblem(e)])),
      ended,
      stamp: this.#stamp(),
    });
    const ids = new Set(saved?.map(({ id }) => id));
    for (const call of added) {
      call.state = ids.has(call.write?.id ?? "") ? "saved" : "unsaved";
      call.overflows = saved !== null && call.state === "unsaved";
    }
    for (const id of writes.keys()) notes?.remove(id);
    for (const { id } of left ?? []) if (ids.has(id)) notes?.remove(id);
    // While the server answers, a write that does not fit is simply sent.
    for (const call of this.#lastError ? [...this.#waiting] : []) {
      if (call.overflows && !call.unsure) this.#tell(call, full(limit));
    }
    if (saved || !owners.length) for (const id of ended) this.#ended.delete(id);
    if (saved && !this.#isClosed) this.#takeIn(saved);
    for (const [call, error] of refused) {
      this.#refused.delete(call);
      if (call.done || !this.#isClosed) this.#tell(call, error);
    }
    if (link) link.hasLoaded = true;
    this.#release();
    this.#publish();
  }

  /**
   * Returns the saved writes, or null if there is no storage for them.
   * @param {import("./saved.js").Changes} changes
   * @returns {Promise<SavedWrite[] | null>}
   */
  async #save(changes) {
    if (!changes.owners.length) return null;
    const { storage, name, limit } = this.#settings;
    try {
      let saved = null;
      await storage.update(name, (old) => {
        const { text, own } = applyChanges(old, changes, limit);
        saved = own;
        return text;
      });
      this.#failure = null;
      return saved;
    } catch (error) {
      if (!this.#failure) console.warn("rankwire: the outbox cannot save writes:", error);
      this.#failure = error;
      return null;
    }
  }

  /**
   * Make the waiting writes agree with the saved ones, which other tabs also add to and send.
   * @param {SavedWrite[]} saved
   */
  #takeIn(saved) {
    const known = [...this.#queued, ...this.#waiting, ...this.#refused.keys()];
    const calls = new Map(known.map((call) => [call.write?.id, call]));
    const earlier = this.#waiting.values();
    /** @type {Set<Call>} */
    const line = new Set();
    for (const write of saved) {
      if (this.#ended.has(write.id)) continue;
      const call = calls.get(write.id) ?? adopt(write);
      if (!calls.delete(write.id)) line.add(call);
      else if (this.#waiting.has(call)) while (!line.has(call) && take(earlier, line));
      call.write = write;
      call.state = "saved";
    }
    this.#waiting = new Set([...line, ...this.#waiting]);
    for (const call of [...this.#waiting]) {
      const { write, state, done } = call;
      if (write?.refusal) {
        this.#tell(call, fromProblem(write.refusal));
      } else if (write && state === "saved" && calls.has(write.id)) {
        // Another tab has sent it, at a time that we cannot know. Only a caller needs its answer.
        if (done) Object.assign(call, sentElsewhere(write));
        else this.#waiting.delete(call);
      }
    }
  }

  #publish() {
    const calls = [...this.#queued, ...this.#waiting];
    const writes = calls.flatMap(({ write, state }) => (write && state === "saved" ? write : []));
    const shown = new Map(this.pending.map((write) => [write.id, write]));
    if (writes.length === shown.size && writes.every(({ id }) => shown.has(id))) return;
    this.pending = writes.map((write) => shown.get(write.id) ?? describe(write));
    this.onPending.emit(this.pending);
  }
}

/**
 * Moves the next call, and returns false if there is none.
 * @param {Iterator<Call>} from
 * @param {Set<Call>} to
 */
function take(from, to) {
  const { done, value } = from.next();
  return !done && to.add(value);
}

/** @param {SavedWrite} write */
function sentElsewhere(write) {
  return { write: { ...write, maybe_sent: true }, state: "unsaved", unsure: true };
}

/**
 * @param {SavedWrite} write
 * @returns {Call}
 */
function adopt(write) {
  return { body: write.request, target: targetOf(JSON.parse(write.request)), done: null };
}

/**
 * @param {SavedWrite} write
 * @returns {PendingWrite}
 */
function describe({ id, request, made_at }) {
  const { op, ...fields } = decodeRequest(request);
  return { id, op, fields, made_at };
}

/** @param {number} limit */
function full(limit) {
  const cause = `the outbox holds at most ${limit} writes and ${CHARACTERS_MAX} characters`;
  const remedy = "wait until they are sent, or raise its `limit`";
  return new RankwireError("full", `${cause}, so this write was not taken; ${remedy}`);
}

function madeByAnother() {
  const cause = "this write was made by a caller who is no longer signed in here";
  return new RankwireError("forbidden", `${cause}, so it was not sent`, { unsure: true });
}
