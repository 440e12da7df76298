// Prints all that the installed package makes public, but for the shapes that it shares with Python.

import { readFileSync } from "node:fs";
import { Client, RankwireError } from "rankwire";

const read = (path) => readFileSync(`node_modules/rankwire/${path}`, "utf8");
const list = (owner, names) => {
  for (const name of names) console.log(`${owner} ${name}`);
};
const captures = (text, pattern) => Array.from(text.matchAll(pattern), (match) => match[1]);

for (const [path, entry] of Object.entries(JSON.parse(read("package.json")).exports)) {
  const specifier = `rankwire${path.slice(1)}`;
  console.log(specifier);
  if (entry.default) list(specifier, Object.keys(await import(specifier)));
  if (entry.types) list(`${specifier} type`, captures(read(entry.types), /^export type (\w+)/gm));
}

for (const instance of [new Client("http://127.0.0.1"), new RankwireError("full", "")]) {
  const methods = Object.getOwnPropertyNames(Object.getPrototypeOf(instance));
  list(instance.constructor.name, [...methods, ...Object.keys(instance)]);
}

for (const [file, type] of [
  ["rankwire", "Options"],
  ["rankwire", "GuestOptions"],
  ["rankwire", "OutboxOptions"],
  ["rankwire", "PendingWrite"],
  ["rankwire", "Outcome"],
  ["react/live", "Live"],
  ["react/action", "Action"],
]) {
  const [body] = read(`dist/${file}.d.ts`).match(new RegExp(`^export type ${type}\\b.*?^}`, "ms"));
  list(type, captures(body, /^ {4}(\w+)\??:/gm));
}
