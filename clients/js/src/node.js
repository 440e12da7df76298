// An outbox storage for Node: one file for each text, in a folder that processes may share.
//
// Node cannot lock a file, so a lock is a folder that holds its owner's draft. Renaming the draft
// into place both commits it and frees the lock. A lock whose owner has died is broken by deleting
// the draft, and so an owner that was only slow can no longer commit.

/// <reference types="node" />

import { createHash, randomUUID } from "node:crypto";
import * as fs from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

/** @import { OutboxStorage } from "./storage.js" */

const SUFFIX = "-node"; // the other clients lock their files in other ways
const POLL_MS = 5;
const POLLS_BEFORE_BREAKING = 400;

/**
 * @param {string} folder  It is created if it does not exist.
 * @returns {OutboxStorage}
 */
export function folderStorage(folder) {
  return {
    async update(name, change) {
      const file = join(
        folder,
        createHash("sha256").update(name).digest("hex").slice(0, 32) + SUFFIX,
      );
      const draft = await lock(`${file}.lock`);
      try {
        const old = await fs.readFile(`${file}.json`, "utf8").catch(or("", "ENOENT"));
        const text = change(old);
        if (text === old) return;
        await fs.writeFile(draft, text, { flag: "r+", flush: true });
        await fs.rename(draft, `${file}.json`);
        if (process.platform !== "win32") await syncFolder(folder);
      } finally {
        await fs.rm(draft, { force: true });
      }
    },
  };
}

/**
 * Takes the lock, and returns the path of its empty draft.
 * @param {string} path
 */
async function lock(path) {
  const mine = randomUUID();
  const prepared = `${path}.${mine}`;
  await fs.mkdir(prepared, { recursive: true, mode: 0o700 });
  try {
    await fs.writeFile(join(prepared, mine), "", { mode: 0o600 });
    for (let owner = "", polls = 0; ; polls++) {
      const [holder] = await fs.readdir(path).catch(or([], "ENOENT"));
      if (holder === undefined) {
        await fs.rmdir(path).catch(or(null, "ENOENT", "ENOTEMPTY")); // Windows replaces no folder
        const renaming = fs.rename(prepared, path).then(() => true);
        if (await renaming.catch(or(false, "ENOTEMPTY", "EEXIST"))) return join(path, mine);
      } else if (holder !== owner) {
        [owner, polls] = [holder, 0];
      } else if (polls > POLLS_BEFORE_BREAKING) {
        await fs.rm(join(path, holder), { force: true });
      }
      await sleep(POLL_MS);
    }
  } finally {
    await fs.rm(prepared, { recursive: true, force: true });
  }
}

/** @param {string} folder */
async function syncFolder(folder) {
  const handle = await fs.open(folder);
  await handle.sync().finally(() => handle.close());
}

/**
 * For `catch`: the errors with these codes give `value`.
 * @template T
 * @param {T} value
 * @param {string[]} codes
 */
function or(value, ...codes) {
  return (/** @type {{ code: string }} */ error) => {
    if (codes.includes(error.code)) return value;
    throw error;
  };
}
