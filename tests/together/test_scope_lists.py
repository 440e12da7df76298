"""`scope.list`, for boards and for metrics."""

import asyncio

import pytest

from rankwire.protocol import ListScopes
from tests.support import refused

SCOPES = sorted(["D", "DE", "DE-BY", "FR", "日本", *(f"clan {n}" for n in range(70))])


@pytest.mark.parametrize("where", [{"board": "b"}, {"metric": "xp"}])
async def test_scopes_come_in_pages_and_by_prefix(start, where):
    engine = await start(metrics={"xp": {}})
    write = engine.submit if "board" in where else engine.metric_record
    values = {"score": 1} if "board" in where else {"value": 1}
    await asyncio.gather(*(write(**where, **values, player="a", scope=s) for s in ["", *SCOPES]))
    for limit in (1, 7, 100):
        pages = [await engine.scope_list(**where, limit=limit)]
        while pages[-1].next:
            pages.append(await engine.scope_list(**where, limit=limit, cursor=pages[-1].next))
        assert [scope for page in pages for scope in page.scopes] == SCOPES
        assert len(pages) == -(-len(SCOPES) // limit)
    assert (await engine.scope_list(**where, prefix="DE")).scopes == ["DE", "DE-BY"]


async def test_each_season_has_its_own_scopes_and_a_view_follows_the_current_one(start):
    engine = await start({"season": {"manual": True}, "all_time": True})
    await engine.submit("b", 1, "ada", scope="DE")
    view = engine.watch(ListScopes("b"))
    assert (await anext(view)).scopes == ["DE"]
    await engine.season_roll("b", "s1")
    assert (await anext(view)).scopes == []
    await engine.submit("b", 1, "ada", scope="FR")
    assert (await anext(view)).scopes == ["FR"]
    assert (await engine.scope_list("b", "s1")).scopes == ["DE"]
    assert (await engine.scope_list("b", "")).scopes == ["DE", "FR"]
    with refused("bad_request", "not both"):
        await engine.scope_list("b", metric="xp")
