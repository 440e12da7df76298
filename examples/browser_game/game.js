// A comet circles. Press while it is in the gate. Angles are in degrees.

import { byId } from "./dom.js";

const COMET_WIDTH = 8;
const FRAME_MAX_MS = 50; // so that a hidden tab pauses the game
const REST_MS = 500; // so that a press just too late does not start the next run

/** @param {(score: number) => void} onOver */
export function startGame(onOver) {
  const dial = byId("dial");
  let comet = -90;
  let gate = 30;
  let direction = 1;
  let score = 0;
  let playing = false;
  let restUntil = 0;
  let lastFrame = performance.now();

  const speed = () => Math.min(110 + 9 * score, 420);
  const gateWidth = () => Math.max(50 - 1.5 * score, 14);
  const reach = () => (gateWidth() + COMET_WIDTH) / 2;
  const isAligned = () => Math.abs(gate - comet) <= reach();

  function turnAround() {
    direction = -direction;
    gate = comet + direction * (80 + Math.random() * 130);
  }

  function press() {
    if (playing && !isAligned()) return end();
    if (performance.now() < restUntil) return;
    score = playing ? score + 1 : 0;
    playing = true;
    dial.classList.remove("over");
    byId("score").textContent = String(score);
    byId("hint").textContent = "Press while the comet is in the gate.";
    turnAround();
  }

  function end() {
    playing = false;
    restUntil = performance.now() + REST_MS;
    dial.classList.add("over");
    byId("hint").textContent = `Missed! You scored ${score}. Press to play again.`;
    onOver(score);
  }

  /** @param {number} now */
  function frame(now) {
    if (playing) {
      comet += (direction * speed() * Math.min(now - lastFrame, FRAME_MAX_MS)) / 1000;
      if (direction * (comet - gate) > reach()) end();
    }
    lastFrame = now;
    dial.classList.toggle("aligned", playing && isAligned());
    byId("comet").setAttribute("transform", `rotate(${comet})`);
    byId("gate").setAttribute("transform", `rotate(${gate - gateWidth() / 2})`);
    byId("gate").setAttribute("stroke-dasharray", `${gateWidth()} 360`);
    requestAnimationFrame(frame);
  }

  // A click comes on release, too late for a game of timing. Screen readers send nothing else.
  dial.addEventListener("pointerdown", press);
  dial.addEventListener("click", (event) => event.detail === 0 && press());
  addEventListener("keydown", (event) => {
    if (event.target instanceof HTMLInputElement || ![" ", "Enter"].includes(event.key)) return;
    if (event.target instanceof HTMLAnchorElement && event.key === "Enter") return;
    event.preventDefault();
    if (!event.repeat) press();
  });
  byId("hint").textContent = "Click, tap or press Space to start.";
  requestAnimationFrame(frame);
}
