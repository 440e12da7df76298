import { byId } from "./dom.js";
import { startGame } from "./game.js";

// The game can be played even if the client does not load.
const leaderboard = import("./leaderboard.js").catch(() => {
  byId("notice").textContent =
    "No leaderboard, so scores are not kept. Start the server, and reload.";
});

startGame(async (score) => {
  if (score > 0) (await leaderboard)?.submit(score);
});
