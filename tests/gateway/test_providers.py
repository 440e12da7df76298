"""Tokens from a login provider, checked against a real JWKS server."""

import asyncio
import json
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from jwt.algorithms import get_default_algorithms

from tests.support import JWT_SECRET, refused, token, turns, until

KEYS = {
    "RS256": rsa.generate_private_key(65537, 2048),
    "ES256": ec.generate_private_key(ec.SECP256R1()),
    "EdDSA": ed25519.Ed25519PrivateKey.generate(),
}
STRANGER = ec.generate_private_key(ec.SECP256R1())
UNUSABLE = [{"kty": "of the future"}, {"kty": "oct"}, {"kty": "RSA", "alg": "none"}, None]


def jwk(algorithm, kid=None, key=None):
    public = (key or KEYS[algorithm]).public_key()
    fields = get_default_algorithms()[algorithm].to_jwk(public, as_dict=True)
    return fields | {"kid": kid or algorithm, "use": "sig"}


def login(algorithm="ES256", kid=None, key=None, **claims):
    claims = {"iss": "idp", "aud": "game", "sub": "ada", "exp": time.time() + 600} | claims
    return jwt.encode(claims, key or KEYS[algorithm], algorithm, {"kid": kid or algorithm})


class Idp:
    def __init__(self):
        self.keys = [*map(jwk, KEYS), *UNUSABLE]
        self.broken = None  # a status and a body
        self.fetches = 0
        self.may_answer = asyncio.Event()
        self.may_answer.set()

    def table(self, **more):
        return {"jwks_url": self.url, "issuer": "idp", "audience": "game"} | more

    async def serve(self, reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        self.fetches += 1
        await self.may_answer.wait()
        status, body = self.broken or (200, json.dumps({"keys": self.keys}).encode())
        writer.write(b"HTTP/1.1 %d X\r\ncontent-length: %d\r\n\r\n%s" % (status, len(body), body))
        writer.close()


@pytest.fixture
async def idp():
    idp = Idp()
    async with await asyncio.start_server(idp.serve, "127.0.0.1", 0) as server:
        idp.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/jwks.json"
        yield idp


async def outcome(wire, credential):
    reply = await wire.request("hello", token=credential)
    return reply["ok"]["player"] if "ok" in reply else reply["error"]["code"]


async def test_tokens_work_as_providers_shape_them(host, idp):
    firebase = {"iss": "https://securetoken.google.com/my-game", "aud": "my-game"}
    auth0 = {"iss": "https://my-game.auth0.com/", "aud": "rankwire"}
    supabase = {"iss": "https://abc.supabase.co/auth/v1", "aud": "authenticated"}
    tables = [
        idp.table(issuer=each["iss"], audience=each["aud"], prefix=prefix, name_claim=claim)
        for each, prefix, claim in [
            (firebase, "", "name"),
            (auth0, "a:", "https://game.example/nick"),
            (supabase, "s:", "user_metadata.full_name"),
        ]
    ]
    server = await host({"submit": "player"}, auth={"providers": [*tables, idp.table(prefix="e:")]})
    auth0 |= {"aud": ["rankwire", "https://my-game.auth0.com/userinfo"], "scope": "openid"}
    auth0 |= {"https://game.example/nick": "Bo"}
    for credential in [
        login("RS256", sub="Xy1", name="Ada", firebase={"identities": {}}, **firebase),
        login("RS256", sub="google-oauth2|7", name="bo@example.com", **auth0),
        login(sub="5f-1", role="authenticated", user_metadata={"full_name": "Cy"}, **supabase),
        login("EdDSA", sub=7, name={"given": "Di"}),
    ]:
        response = await (await server.http(credential)).post(
            "/v1/submit", json={"board": "b", "score": 1}
        )
        assert response.status_code == 200, response.text
    top = await (await server.client(token())).top("b")
    assert {entry.player: entry.name for entry in top.entries} == {
        "Xy1": "Ada", "a:google-oauth2|7": "Bo", "s:5f-1": "Cy", "e:7": None,
    }  # fmt: skip
    assert idp.fetches == 1


async def test_a_providers_claims_pick_nothing_that_the_config_does_not_name(host, idp):
    tables = [idp.table(tenant="t"), idp.table(audience="b", scopes_claim="app.regions")]
    server = await host({"submit": "player"}, auth={"providers": tables})
    greedy = {"tenant": "other", "scopes": ["DE"], "spectate": ["b"], "role": "admin"}
    wire = await server.wire(None)
    welcome = await wire.ok("hello", token=login(**greedy))
    assert welcome == {"role": "player", "player": "ada", "tenant": "t"}
    assert (await wire.error("submit", board="b", score=1, scope="DE"))["code"] == "forbidden"

    ada = await server.client(login(aud="b", app={"regions": ["FR"]}, **greedy))
    await ada.submit("b", 1, scope="FR")
    with refused("forbidden"):
        await ada.submit("b", 1, scope="DE")


@pytest.mark.filterwarnings("ignore:.*RSA key")
async def test_a_bad_login_is_unauthenticated(host, idp):
    weak = rsa.generate_private_key(65537, 1024)
    shared = get_default_algorithms()["HS256"].to_jwk(JWT_SECRET[::-1], as_dict=True)
    idp.keys += [jwk("RS256", "weak", weak), jwk("ES256", "enc") | {"use": "enc"}]
    idp.keys += [shared | {"kid": "shared"}]
    wire = await (await host(auth={"providers": [idp.table(prefix="p:")]})).wire(None)
    assert await outcome(wire, login()) == "p:ada"
    for number, bad in enumerate(
        [
            login(iss="another"),
            login(aud="another"),
            login(aud=None),
            login(exp=1),
            login(exp=None),
            login(nbf=2**40),
            login(sub=""),
            login(sub=None),
            login(sub=["ada"]),
            login(key=STRANGER),
            login(kid="RS256"),
            login(kid="enc"),
            login(kid="\ud800"),
            login("RS256", "weak", weak),
            login("HS256", "shared", JWT_SECRET[::-1]),
        ]
    ):
        assert await outcome(wire, bad) == "unauthenticated", number


async def test_requests_behind_a_hello_wait_for_its_key_and_nobody_else_does(host, idp):
    idp.may_answer.clear()
    server = await host({"submit": "player", "operator": "set"}, auth={"providers": [idp.table()]})
    wire, leaver = await server.wire(None), await server.wire(None)
    submits = [{"id": n, "op": "submit", "board": "b", "score": n} for n in range(1, 5)]
    await wire.send([{"id": 0, "op": "hello", "token": login()}, *submits[:2]])
    await wire.send(submits[2:])
    await leaver.send({"id": 0, "op": "hello", "token": login()})
    await until(lambda: idp.fetches)
    leaver.socket.transport.abort()
    admin = await server.client()
    assert (await admin.top("b")).total == 0

    idp.may_answer.set()
    replies = [await wire.receive() for _ in range(5)]
    assert [reply["ok"].get("score") for reply in replies] == [None, 1, 2, 3, 4]
    assert (await admin.rank("b", "ada")).entry.score == 4


async def test_a_new_key_is_fetched_but_unknown_ones_cannot_cause_a_flood(host, idp):
    wire = await (await host(auth={"providers": [idp.table()]})).wire(login())
    idp.keys.append(jwk("ES256", "new", STRANGER))
    assert await outcome(wire, login(kid="new", key=STRANGER)) == "ada"
    for n in range(20):
        assert await outcome(wire, login(kid=f"made-up-{n}")) == "unauthenticated"
    await turns()
    assert idp.fetches == 2


@pytest.mark.parametrize(
    "broken",
    [(500, b""), (200, b"<html>"), (200, b'{"error":"try later"}'), (200, b" " * 300_000)],
    ids=["error", "html", "json", "huge"],
)
async def test_known_keys_outlast_an_outage_and_withdrawn_ones_go_after_it(
    host, idp, broken, caplog
):
    limits = {"jwks_refresh": "10ms", "jwks_retry": "10ms", "rate_burst": 100_000}
    server = await host(auth={"providers": [idp.table()]}, limits=limits)
    wire, staying = await server.wire(login()), await server.wire(login("EdDSA"))
    idp.broken, before = broken, idp.fetches
    await until(lambda: idp.fetches > before + 2)
    assert await outcome(wire, login()) == "ada"
    assert await outcome(wire, login(kid="new")) == "unavailable"
    assert caplog.text.count("fetching keys from 127.0.0.1 failed") == 1

    idp.broken, idp.keys = None, [jwk("EdDSA")]
    assert await wire.close_code() == 4401
    assert await outcome(staying, login()) == "unauthenticated"
    assert await outcome(staying, login("EdDSA")) == "ada"


@pytest.mark.parametrize(
    "left", [[], UNUSABLE, [jwk("ES256", key=STRANGER)]], ids=["empty", "unusable", "replaced"]
)
async def test_a_valid_set_withdraws_every_key_that_it_lacks(host, idp, left):
    server = await host(auth={"providers": [idp.table()]}, limits={"jwks_refresh": "10ms"})
    wire, idp.keys = await server.wire(login()), left
    assert await wire.close_code() == 4401
    assert await outcome(await server.wire(None), login()) == "unauthenticated"


async def test_a_token_that_names_no_key_is_refused_once_there_are_several(host, idp):
    idp.keys = [jwk("ES256")]
    server = await host(auth={"providers": [idp.table()]})
    claims = {"iss": "idp", "aud": "game", "sub": "ada", "exp": time.time() + 600}
    http = await server.http(jwt.encode(claims, KEYS["ES256"], "ES256"))
    assert (await http.post("/v1/boards")).status_code == 200
    idp.keys.append(jwk("EdDSA"))
    assert await outcome(await server.wire(None), login("EdDSA")) == "ada"
    assert (await http.post("/v1/boards")).status_code == 401


async def test_cognitos_access_tokens_name_their_audience_in_client_id(host, idp):
    def access(**claims):
        claims = {"iss": "idp", "sub": "ada", "exp": time.time() + 60, **claims}
        return jwt.encode(claims, KEYS["RS256"], "RS256", {"kid": "RS256"})

    wire = await (await host(auth={"providers": [idp.table()]})).wire(None)
    assert await outcome(wire, access(client_id="game", token_use="access")) == "ada"
    for claims, cause in [
        ({"client_id": "shop"}, "`client_id` is 'shop'"),
        ({"client_id": "game", "aud": "billing"}, "`aud` is 'billing'"),
        ({}, "has no `aud`"),
    ]:
        assert cause in (await wire.error("hello", token=access(**claims)))["message"]


GOOGLE = ["accounts.google.com", "https://accounts.google.com"]


@pytest.mark.parametrize("configured", GOOGLE)
async def test_google_has_two_spellings_and_no_other_issuer_does(host, idp, configured):
    tables = [idp.table(issuer=configured), idp.table(prefix="p:")]
    wire = await (await host(auth={"providers": tables})).wire(None)
    outcomes = [await outcome(wire, login(iss=each)) for each in (*GOOGLE, "https://idp")]
    assert outcomes == ["ada", "ada", "unauthenticated"]


async def test_a_table_for_each_of_googles_spellings_keeps_its_players(host, idp):
    tables = [idp.table(issuer=each, prefix=f"{n}:") for n, each in enumerate(GOOGLE)]
    wire = await (await host(auth={"providers": tables})).wire(None)
    assert [await outcome(wire, login(iss=each)) for each in GOOGLE] == ["0:ada", "1:ada"]


@pytest.mark.parametrize(
    ("claim", "granted"), [("scope", ["New", "Mexico"]), ("state", ["New Mexico"])]
)
async def test_only_oauths_scopes_are_split_at_spaces(host, idp, claim, granted):
    server = await host({"submit": "player"}, auth={"providers": [idp.table(scopes_claim=claim)]})
    wire = await server.wire(login(**{claim: "New Mexico"}))
    for scope in ("New", "Mexico", "New Mexico"):
        reply = await wire.request("submit", board="b", score=1, scope=scope)
        assert ("ok" in reply) == (scope in granted), scope


async def test_a_providers_clock_may_be_ahead_and_its_name_is_no_address(host, idp):
    server = await host({"submit": "player"}, auth={"providers": [idp.table()]})
    ada = await server.client(login(nbf=time.time() + 50, name="ada@example.com"))
    await ada.submit("b", 1)
    assert (await ada.rank("b")).entry.name is None
    assert await outcome(await server.wire(None), login(exp=time.time() - 1)) == "unauthenticated"
