"""Players with no login."""

import time

import pytest

from rankwire.protocol import Guest
from tests.support import refused, standings, token, until

GUESTS = {"guests": True}


async def test_a_guest_plays_and_renews_even_after_the_token_has_expired(host):
    server = await host({"submit": "player"}, auth=GUESTS | {"guest_ttl": "1ms", "issuer": "us"})
    stranger = await server.client(None)
    first, other = await stranger.call(Guest("Ada")), await stranger.call(Guest())
    assert first.player.startswith("guest:")
    assert first.player != other.player
    await until(lambda: time.time() * 1000 > first.expires_at)
    with refused("unauthenticated", "expired"):
        await server.client(first.token)

    server = await host({"submit": "player"}, auth=GUESTS | {"issuer": "us"})
    response = await (await server.http(None)).post("/v1/guest", json={"token": first.token})
    ada = await server.client(response.json()["ok"]["token"])
    await ada.submit("b", 5)
    top = await ada.top("b")
    assert (standings(top), top.entries[0].name) == ([(1, first.player, 5)], "Ada")


async def test_guests_get_in_only_where_invited_and_renew_only_their_own_kind(host, start):
    with refused("forbidden", "an engine has no tokens"):
        await (await start()).call(Guest())
    with refused("forbidden", "auth.guests"):
        await (await (await host()).client(None)).call(Guest())
    server = await host(auth=GUESTS | {"guest_tenants": ["free"]})
    invited, elsewhere = await server.client(None, tenant="free"), await server.client(None)
    guest = await invited.call(Guest())
    renewed = await elsewhere.call(Guest(token=guest.token))
    assert (await (await server.wire(None)).ok("hello", token=renewed.token))["tenant"] == "free"
    for client, request, code in [
        (elsewhere, Guest(), "forbidden"),
        (invited, Guest(token=token(guest.player, tenant="free", ttl=-1)), "forbidden"),
        (invited, Guest(token=token(rankwire_guest=True, secret="x" * 32)), "unauthenticated"),
        (invited, Guest("x" * 129), "bad_request"),
    ]:
        with refused(code):
            await client.call(request)


@pytest.mark.usefixtures("many_addresses")
async def test_an_address_gets_few_new_guests_and_any_number_of_renewals(host):
    server = await host(auth=GUESTS, limits={"address_guests": 2}, server={"exempt_addresses": []})
    wire = await server.wire(None)
    guest, _ = await wire.ok("guest"), await wire.ok("guest")
    assert "limits.address_guests" in (await wire.error("guest"))["message"]
    assert await wire.ok("guest", token=guest["token"])
    for address, status in [("127.0.0.1", 429), ("127.0.0.2", 200)]:
        assert (await (await server.http(None, address)).post("/v1/guest")).status_code == status
