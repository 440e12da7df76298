// The server's time, as far as a device can tell. The device's own clock may be wrong by years.

/**
 * It counts on from a `hello` with two clocks, because neither is enough: players set the wall
 * clock, and the steady clock may stop while the device sleeps.
 */
export class ServerClock {
  #now;
  #wall = Date.now();
  #steady = performance.now();

  /** @param {number} now  the server's time, just received */
  constructor(now) {
    this.#now = now;
  }

  earliest() {
    return this.#now + Math.max(0, Math.min(...this.#elapsed()));
  }

  /** What to add to the wall clock to get the latest time that the server may have. */
  skew() {
    return this.#now + Math.max(...this.#elapsed()) - Date.now();
  }

  #elapsed() {
    return [Date.now() - this.#wall, Math.floor(performance.now() - this.#steady)];
  }
}
