"""The C# client's WebGL plug-in, in a browser. The page stands in for Emscripten and Browser.cs."""

import json
import re

import pytest

from tests.support import token
from tests.support.dotnet import PACKAGE

pytestmark = pytest.mark.asyncio(loop_scope="session")

JSLIB = (PACKAGE / "Unity/Rankwire.jslib").read_text("utf-8")
OPENED, TEXT, ENDED, FAILED = range(4)
HOST = """(source) => {
    const heap = new Map();
    let top = 0;
    const runtime = {
        LibraryManager: { library: {} },
        mergeInto: Object.assign,
        autoAddDeps() {},
        lengthBytesUTF8: (text) => new TextEncoder().encode(text).length,
        _malloc: (size) => (heap.set(++top, new Uint8Array(size)), top),
        _free: (pointer) => heap.delete(pointer),
        stringToUTF8: (text, at, size) =>
            new TextEncoder().encodeInto(text, heap.get(at).subarray(0, size - 1)),
        UTF8ToString: (at) => new TextDecoder().decode(heap.get(at).subarray(0, -1)),
    };
    Object.assign(window, runtime, { heap, news: [], onNews() {} });
    new Function(source)();
    const library = runtime.LibraryManager.library;
    window.Rankwire = library.$Rankwire;

    // As IL2CPP does, this frees its strings as soon as the call returns.
    window.call = (name, ...args) => {
        const passed = args.map((each) => {
            if (typeof each !== "string") return each;
            const size = lengthBytesUTF8(each) + 1, at = _malloc(size);
            stringToUTF8(each, at, size);
            return at;
        });
        library[name](...passed);
        passed.forEach((at, index) => at !== args[index] && _free(at));
    };
    library.RankwireListen((job, kind, at) => {
        news.push([job, kind, UTF8ToString(at)]);
        onNews(...news.at(-1));
    });
}"""


async def load(page, site):
    page.tolerated = ["favicon.ico", "WebSocket connection to"]
    await page.goto(f"{site.url}/healthz")  # any page of this origin will do
    await page.evaluate(HOST, re.sub(r"\{\{\{ makeDynCall\('viii', '(\w+)'\) \}\}\}", r"\1", JSLIB))


async def next_news(page):
    await page.wait_for_function("news.length > 0")
    return await page.evaluate("news.shift()")


async def test_it_has_what_the_csharp_side_imports():
    csharp = (PACKAGE / "Unity/Browser.cs").read_text("utf-8")
    imported = re.findall(r"extern void (\w+)\((.*)\)", csharp)
    exported = re.findall(r"^  (Rankwire\w+): function \((.*)\)", JSLIB, re.M)
    assert {(name, args.count(",")) for name, args in imported} == {
        (name, args.count(",")) for name, args in exported
    }
    assert "enum News { Opened, Text, Ended, Failed }" in csharp


async def test_a_socket_carries_text_and_reports_its_end(site, page):
    await load(page, site.configure('boards.b = { submit = "player" }').start())
    url = f"ws://127.0.0.1:{site.port}/ws"
    await page.evaluate("(url) => call('RankwireConnect', 1, url, 'rankwire.v1.json')", url)
    assert await next_news(page) == [1, OPENED, ""]
    for request in (
        {"op": "hello", "token": token("ada")},
        {"op": "submit", "board": "b", "score": 1, "metadata": {"car": "é🏁"}},
        {"op": "rank", "board": "b"},
    ):
        text = json.dumps(request | {"id": 1}, ensure_ascii=False)
        await page.evaluate("(text) => call('RankwireSend', 1, text)", text)
        _, kind, answer = await next_news(page)
    assert (kind, json.loads(answer)["ok"]["entry"]["metadata"]) == (TEXT, {"car": "é🏁"})

    regret = "call('RankwireConnect', 2, url, 'rankwire.v1.json'), call('RankwireCancel', 2)"
    await page.evaluate(f"(url) => ({regret})", url)
    await page.evaluate("call('RankwireConnect', 3, 'ftp://127.0.0.1', 'rankwire.v1.json')")
    assert (await next_news(page))[:2] == [3, FAILED]
    site.kill()
    assert (await next_news(page))[:2] == [1, ENDED]
    assert await page.evaluate("[heap.size, Rankwire.jobs, news]") == [0, {}, []]


async def test_timers_fire_after_their_call_unless_cancelled(site, page):
    await load(page, site.start())
    fired_at_once = await page.evaluate("""() => {
        [[1, 30], [2, 0], [3, 10], [4, 0]].forEach((each) => call("RankwireSchedule", ...each));
        [3, 4].forEach((job) => call("RankwireCancel", job));
        return news.length;
    }""")
    assert not fired_at_once
    assert [await next_news(page), await next_news(page)] == [[2, ENDED, ""], [1, ENDED, ""]]


async def test_two_tabs_update_a_text_in_turn_and_it_outlasts_a_reload(site, page):
    append = """(count) => {
        onNews = (job, kind, text) => kind === 1 && call("RankwireStore", job, `${text}é`);
        for (let job = 1; job <= count; job++) call("RankwireUpdate", job, "name");
    }"""
    tabs = page, await page.context.new_page()
    site.start()
    for tab in tabs:
        await load(tab, site)
    for tab in tabs:
        await tab.evaluate(append, 20)
    for tab in tabs:
        await tab.wait_for_function(f"news.filter(([, kind]) => kind === {ENDED}).length === 20")
    await load(page, site)
    await page.evaluate(append, 1)
    assert await next_news(page) == [1, TEXT, "é" * 40]
