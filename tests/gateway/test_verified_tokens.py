"""A token that is remembered is accepted exactly when it would be if it were not."""

import time

import jwt
import pytest

from rankwire.server.gateway import _verified_tokens
from rankwire.server.serving import Secrets
from tests.support import API_KEY, JWT_SECRET, token


@pytest.fixture
def verified(monkeypatch):
    """The tokens whose signatures have been checked."""
    tokens, decode = [], jwt.decode
    monkeypatch.setattr(
        jwt, "decode", lambda *args, **more: tokens.append(args[0]) or decode(*args, **more)
    )
    return tokens


async def status(http, **headers):
    response = await http.post("/v1/submit", json={"board": "b", "score": 1}, headers=headers)
    return response.status_code


async def test_a_token_is_verified_once_and_still_expires(host, verified, monkeypatch):
    http = await (await host({"submit": "player"})).http(token(ttl=100))
    assert [await status(http) for _ in range(3)] == [200] * 3
    assert len(verified) == 1
    later = time.time() + 100
    monkeypatch.setattr(time, "time", lambda: later)
    assert await status(http) == 401


async def test_its_tenant_and_its_players_bans_are_checked_each_time(host):
    server = await host({"submit": "player"})
    http = await server.http(token("ada"))
    assert await status(http) == 200
    assert await status(http, **{"rankwire-tenant": "other"}) == 403
    await (await server.wire()).ok("player.ban", player="ada")
    assert await status(http) == 403


@pytest.mark.parametrize(
    ("auth", "secret"), [({}, "n" * 32), ({"audience": "game"}, JWT_SECRET)], ids=["secret", "aud"]
)
async def test_a_reload_takes_effect_on_the_next_request(host, auth, secret):
    server = await host({"submit": "player"})
    http = await server.http(token())
    assert await status(http) == 200
    await server.reload({"submit": "player"}, auth=auth, secrets=Secrets(API_KEY, secret))
    assert await status(http) == 401


async def test_the_oldest_tokens_are_forgotten_to_make_room(host, verified, monkeypatch):
    monkeypatch.setattr(_verified_tokens, "_SIZE_BYTES_MAX", 2 * _verified_tokens._ENTRY_BYTES)
    http, (ada, bo, cy) = await (await host({"submit": "player"})).http(None), map(token, "abc")
    for each in (ada, bo, cy, bo, cy, ada):
        assert await status(http, authorization=f"Bearer {each}") == 200
    assert verified == [ada, bo, cy, ada]
