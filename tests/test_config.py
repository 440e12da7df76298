"""An error in the config names the setting, and says how to fix it."""

import pytest

from rankwire.server import ConfigError, Engine
from rankwire.server.config import load_config
from tests.support import refused

PROVIDER = '[[auth.providers]]\njwks_url = "https://a.test"\nissuer = "a"\naudience = "game"\n'
MISTAKES = [
    ("[board.a]", "board is not a setting; did you mean 'boards'?"),
    ('[boards.a]\noprator = "set"', "boards.a.oprator is not a setting; did you mean 'operator'?"),
    ('[boards."l-*"]\nties = "Earliest"', """"l-*".ties cannot be 'Earliest'; did you mean"""),
    ('[boards.a]\nranks = 1224', "choose from competition, dense, ordinal"),
    ('[boards.a]\npublic = "true"', "boards.a.public must be true or false"),
    ('[boards.a]\nmin_score = "0"', "boards.a.min_score must be a number"),
    ("[boards.a]\nmax_score = nan", "boards.a.max_score: a score is a finite number"),
    ('[boards.a]\nscore = "int64"\nmin_score = 0.5', "boards.a.min_score: an int64 board"),
    ("[boards.a]\nmin_score = 2\nmax_score = 1", "boards.a.min_score: 2 is above max_score"),
    ('[boards.a]\nsubmit = "player"\noperator = "increment"', "boards.a.submit: with operator"),
    ('[boards.a]\nsubmit = "player"\noperator = "decrement"', "boards.a.submit: with operator"),
    ('[boards.a]\nnames = ["a"]', "boards.a.names: only a family"),
    ('[boards."l-*"]\nnames = ["1"]', "'1' does not match 'l-*'"),
    ('[boards.a]\nmetadata = { type = "objekt" }', "boards.a.metadata: this is not a usable"),
    ('[boards.a]\nmetadata = { "$ref" = "urn:elsewhere" }', "only to its own parts"),
    ("[boards.a]\nmetadata = { const = 2027-01-01 }", "boards.a.metadata"),
    ('[boards.a]\nsort_key = "moves"', "boards.a.sort_key: there is no hook 'moves'"),
    ('[boards.a]\nhooks = "x"', "move it above the first [table]"),
    ('[boards.""]', "board cannot be empty"),
    ('[boards]\norder = "asc"', "boards.order must be a table"),
    ("[boards.level-*]", "so does a name with *"),
    ('[boards.a]\norder =\xa0"asc"', "only looks like a space"),
    ('hooks = "no_such_module"', "hooks: importing 'no_such_module' failed"),
    ("port = 1", "it belongs under [server]"),
    ("[server]\nport = 70000", "server.port must be at most 65535"),
    ("[limits]\ntop_max = 0", "limits.top_max must be at least 1"),
    ("[limits]\ntop_max = true", "limits.top_max must be a whole number"),
    ('[limits]\nlease = "5ms"', "limits.lease: it must be from 1s to 10m"),
    ("[limits]\nrate = inf", "limits.rate must be at most"),
    ("[limits]\nrate = nan", "limits.rate must be more than 0"),
    ("[limits]\nheartbeat = 20", 'limits.heartbeat: 20 is not a duration; write it like "50ms"'),
    ('[limits]\nheartbeat = "0s"', "limits.heartbeat: it must be at least 1ms"),
    ('[keys]\nkey = "x"', "keys must be written as [[keys]] tables"),
    ('[[keys]]\nrole = "server"', "keys[1] needs either key, or key_env"),
    ('[[keys]]\nkey = "hunter2"', "keys[1]: a key needs at least 16 characters"),
    ('[[keys]]\nkey_env = "RANKWIRE_NO_SUCH"', "the environment has no RANKWIRE_NO_SUCH"),
    ('[[keys]]\nkey = "hunter2-hunter2-hunter2"\n' * 2, "keys[2] has the same key"),
    ('[[keys]]\nkey = "hunter2-hunter2-hunter2"\nname = "root"', "keys[1].name"),
    ('[[keys]]\nkey_file = "absent"', "keys[1].key_file: cannot read 'absent'"),
    ('[[keys]]\nkey_file = "k"\nkey_env = "K"', "keys[1] needs either key"),
    ('[auth]\njwks_url = "https://a.test"', "it belongs in an [[auth.providers]] table"),
    ('[[auth.providers]]\njwks_url = "https://a.test"', "needs the setting issuer"),
    (PROVIDER.replace("https:", "http:"), "auth.providers[1].jwks_url: give an https://"),
    (PROVIDER.replace("https://", "http://localhost@"), "auth.providers[1].jwks_url"),
    (PROVIDER.replace('"game"', '""'), "audience cannot be empty"),
    (PROVIDER * 2, "auth.providers[2].audience: an earlier provider"),
    (PROVIDER + PROVIDER.replace('"a"', '"b"'), "give each its own prefix"),
    ("[auth]\nguests = true\n[limits]\nplayer_length = 8", "auth.guests: their ids need"),
    ('[server]\norigins = ["game.test"]', "server.origins: 'game.test' is not an origin"),
    ('[server]\norigins = ["https://game.test/play"]', "with no path"),
    ('[server]\ntrusted_proxies = ["nginx"]', "server.trusted_proxies: 'nginx'"),
    ('[server]\nexempt_addresses = ["10.0.0.1/8"]', 'write it like "10.0.0.7"'),
    ('[server]\ntls_key = "key.pem"', "server.tls_key: it needs tls_cert"),
]  # fmt: skip


@pytest.mark.parametrize(("toml", "complaint"), MISTAKES, ids=[toml[-30:] for toml, _ in MISTAKES])
def test_a_mistake_is_named(tmp_path, toml, complaint):
    path = tmp_path / "rankwire.toml"
    path.write_text(toml, "utf-8")
    with pytest.raises(ConfigError) as caught:
        load_config(path)
    assert str(caught.value).startswith(f"{path}: ")
    assert complaint in str(caught.value)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_is_read_as_editors_save_it(tmp_path, encoding, newline):
    path = tmp_path / "rankwire.toml"
    path.write_text(
        '[boards.a]\ntitle = "Größe"\n[limits]\nreceipt_ttl = "1.5h"\n', encoding, newline=newline
    )
    settings = load_config(path).settings
    assert (settings.boards["a"].title, settings.limits.receipt_ttl) == ("Größe", 5400)


def test_another_encoding_is_refused_with_its_line(tmp_path):
    path = tmp_path / "rankwire.toml"
    path.write_text('[boards.a]\ntitle = "Größe"\n', "cp1252")
    with pytest.raises(ConfigError, match="line 2 is not UTF-8"):
        load_config(path)


def test_hooks_must_be_plain_functions_and_a_sort_key_versioned():
    async def validate(submission, previous): ...

    with pytest.raises(ConfigError, match="validate must be a plain function"):
        Engine(hooks={"validate": validate})
    with pytest.raises(ConfigError, match="@versioned"):
        Engine({"boards": {"b": {"sort_key": "key"}}}, hooks={"key": lambda record: 0})


async def test_any_board_will_do_with_no_config_and_none_with_an_empty_one():
    async with Engine() as engine:
        assert (await engine.submit("anything", 1, "ada")).rank == 1
    async with Engine({}) as engine:
        with refused("not_found"):
            await engine.submit("anything", 1, "ada")
