"""Sends every op of the table with every role, and from another tenant.

The server must enforce the role that the table gives. tests/release/surface.txt holds the role of
each released op, so a changed role fails there.
"""

import pytest
from msgspec import inspect as kinds

from rankwire.protocol import OPS, ROLES, AdminWrite
from tests.support import API_KEY, any_value, token
from tests.support.world import CONFIG, live_in

NAMES = {"own-ada": "Own Ada", "own-bo": "Own Bo", "own-cy": "Own Cy"}
FIELDS = {
    "board": "b",
    "metric": "xp",
    "pool": "p",
    "bracket": "table",
    "league": "ladder",
    "tournament": "open",
    "player": "own-ada",
    "players": ["own-ada"],
    "name": "N",
    "score": 1,
    "delta": 1,
    "value": 1,
    "expected": "s2",
    "division": "gold",
    "source": "s",
    "match": "R1-1",
    "teams": [["x"], ["y"]],
    "ranks": [1, 2],
    "scores": [1, 0],
    "room": "r",
    "webhook": "w",
    "now": 0,
    "text": "own",
    "version": "v",
}
# A request that has one of these fields is about something private in this test's config.
TARGETS = {"board", "metric", "pool", "bracket", "league", "tournament"}
# Any role may send these, but a player may not ask them about another player.
PERSONAL_READS = {"tournament.status", "league.me"}
KEYS = [
    {
        "name": f"{tenant}-{role}",
        "key": f"{tenant}-{role}".ljust(16, "k"),
        "role": role,
        "tenant": tenant,
    }
    for tenant in ("default", "other")
    for role in ("server", "admin")
]
# These depend on how the server was started, and have tests of their own.
UNTRIED = ("clock.set", "config.reload", "guest", "store.accept_loss")
TRIED = [op for op in OPS.values() if op.http and op.name not in UNTRIED]


def ops_of(role):
    return {op.name for op in TRIED if ROLES.index(op.role) <= ROLES.index(role)}


def fields_of(op):
    wanted = {"board", "player", "players", "score", "delta", "source"}
    if op.name.startswith("tournament."):
        wanted.remove("board")
    if op.name == "bracket.report":
        wanted.remove("players")
    return {
        field.encode_name: FIELDS[field.name] if field.name in FIELDS else any_value(field.type)
        for field in kinds.type_info(op.request).fields
        if field.required or field.name in wanted
    }


async def attempts(server, credential, **headers):
    http = await server.http(credential)
    return {
        op.name: (await http.post(f"/v1/{op.name}", json=fields_of(op), headers=headers)).json()
        for op in sorted(TRIED, key=lambda op: (op.writes, op.name == "player.erase"))
    }


def let_in(replies):
    return {
        op for op, reply in replies.items() if reply.get("error", {}).get("code") != "forbidden"
    }


@pytest.fixture
async def server(host):
    config = CONFIG | {"boards": CONFIG["boards"] | {"b": {"submit": "player"}}}
    server = await host(**config, keys=KEYS)
    await live_in(await server.client(), NAMES)
    return server


def test_no_role_in_the_table_is_too_low_for_what_its_op_does():
    for op in TRIED:
        assert op.role != "spectator" or not op.writes, f"a spectator may only read, not {op.name}"
        assert op.role == "admin" or not issubclass(op.request, AdminWrite), op.name
        if op.role == "player":
            assert "player" in op.request.__struct_fields__, f"{op.name} must act on one player"


@pytest.mark.parametrize("who", ["spectator", "stranger", "player", "server", "admin"])
async def test_each_role_gets_exactly_its_ops(server, who):
    catalogs = {name for name in ops_of("spectator") if not TARGETS & set(fields_of(OPS[name]))}
    credential, allowed = {
        "spectator": (None, catalogs),
        "stranger": (token("own-cy"), ops_of("spectator") - PERSONAL_READS),
        "player": (token("own-ada"), ops_of("player")),
        "server": (KEYS[0]["key"], ops_of("server")),
        "admin": (KEYS[1]["key"], ops_of("admin")),
    }[who]
    replies = await attempts(server, credential)
    if who not in ("spectator", "stranger"):  # R1-1 is not theirs to dispute
        assert "only the players" in replies.pop("bracket.dispute")["error"]["message"]
        allowed = allowed - {"bracket.dispute"}
    assert let_in(replies) == allowed
    assert who != "spectator" or "own-" not in str(replies).lower()
    assert all(reply.get("error", {}).get("code") != "internal" for reply in replies.values())


@pytest.mark.parametrize(
    "credential",
    [KEYS[2]["key"], KEYS[3]["key"], token("own-ada", tenant="other")],
    ids=["server", "admin", "player"],
)
async def test_another_tenant_sees_and_changes_nothing(server, credential):
    reads = [op for op in TRIED if op.reads]
    own = await server.http(API_KEY)

    async def picture():
        return [(await own.post(f"/v1/{op.name}", json=fields_of(op))).json() for op in reads]

    before = await picture()
    assert "Own Bo" in str(before)
    replies = str(await attempts(server, credential))
    assert not [secret for secret in ("own-bo", "Own", "'duel'", "'made'") if secret in replies]
    assert let_in(await attempts(server, credential, **{"rankwire-tenant": "default"})) == set()
    assert await picture() == before
