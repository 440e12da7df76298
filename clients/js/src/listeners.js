import { tell } from "./errors.js";

/** @template T */
export class Listeners {
  /** @type {Set<{ listener: (value: T) => void }>} */
  #all = new Set();

  get isEmpty() {
    return this.#all.size === 0;
  }

  /**
   * @param {(value: T) => void} listener
   * @returns {() => void} removes it
   */
  add(listener) {
    const registration = { listener };
    this.#all.add(registration);
    return () => void this.#all.delete(registration);
  }

  /**
   * An earlier listener may remove a later one, or make the value out of date.
   * @param {T} value
   */
  emit(value, isCurrent = () => true) {
    for (const each of [...this.#all]) {
      if (this.#all.has(each) && isCurrent()) tell(each.listener, value);
    }
  }
}
