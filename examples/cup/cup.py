"""Plays a cup of 16, seeded by rating. See README.md."""

import argparse
import itertools
import os
import random
import time

from rankwire.client import BlockingClient

URL = os.environ.get("RANKWIRE_URL", "http://127.0.0.1:7400")
NAMES = "Ada Bo Cy Di Ed Flo Gus Hal Ivy Jo Kit Lu Max Nia Oz Pia"
PLAYERS = {name.lower(): name for name in NAMES.split()}  # by id

dice = random.Random(16)
TALENT = {player: 1 + 9 * dice.random() for player in PLAYERS}


def play_a_game(one, other):
    """Stands for your game. It returns the winner."""
    return one if dice.random() < TALENT[one] / (TALENT[one] + TALENT[other]) else other


def entrant(player):
    return {"player": player, "name": PLAYERS[player]}


def play_the_club_season(client):
    """Everyone meets once, which gives them the ratings that seed the cup."""
    for pair in itertools.combinations(PLAYERS, 2):
        winner = play_a_game(*pair)
        teams = [[entrant(player)] for player in pair]
        ranks = [1 if player == winner else 2 for player in pair]
        client.rating_match("ranked", "-".join(pair), teams=teams, ranks=ranks)


def play_best_of_three(client, match, pause_s):
    wins = dict.fromkeys(match.players, 0)
    while max(wins.values()) < 2:
        client.bracket_score("cup", match.match, scores=wins, request=match.request)
        time.sleep(pause_s)
        wins[play_a_game(*match.players)] += 1
    client.bracket_report("cup", match.match, scores=wins, request=match.request)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pause", type=float, default=1, help="seconds that a game takes")
    pause_s = parser.parse_args().pause

    with BlockingClient(URL, token=os.environ["RANKWIRE_API_KEY"]) as client:
        play_the_club_season(client)
        before = {player: client.rating_get("ranked", player).rating for player in PLAYERS}

        client.bracket_create(
            "cup",
            "single",
            entrants=[entrant(player) for player in PLAYERS],
            seeding="rating",
            pool="ranked",
            third_place=True,
            title="Spring Cup",
            public=True,
        )
        while ready := client.bracket_get("cup", ready=True).matches:
            for match in ready:
                play_best_of_three(client, match, pause_s)
        client.bracket_settle("cup")  # the last matches are rated once they cannot be corrected

        for place in client.bracket_get("cup").standings[:4]:
            old, new = before[place.player], client.rating_get("ranked", place.player).rating
            print(f"{place.rank}. {place.name}, seed {place.seed}: from {old:.0f} to {new:.0f}")


main()
