"""The admin console in a real browser, and the server behind it."""

import re

import httpx
from playwright.async_api import expect

from . import API_KEY

WHY = {"Reason": "ticket 7"}
SURE = WHY | {"cannot be undone": True}


class Console:
    def __init__(self, page, url, tenant=None):
        self.page, self.url, self.tenant = page, url, tenant
        self.dialog = page.get_by_role("dialog")
        self.problem = self.dialog.get_by_role("alert")

    async def call(self, op, /, **fields):
        """An op as the root key, behind the page's back."""
        headers = {"authorization": f"Bearer {API_KEY}"}
        headers |= {"rankwire-tenant": self.tenant} if self.tenant else {}
        async with httpx.AsyncClient(trust_env=False, verify=False, timeout=30) as http:
            response = await http.post(f"{self.url}/v1/{op}", json=fields, headers=headers)
        assert response.is_success, response.text
        return response.json()["ok"]

    async def scores(self, board, **fields):
        top = await self.call("top", board=board, **fields)
        return {entry["player"]: entry["score"] for entry in top["entries"]}

    async def last_logged(self):
        [entry] = (await self.call("audit.list", limit=1))["entries"]
        return entry["op"], entry.get("reason")

    async def visit(self, route=""):
        query = f"{'&' if '?' in route else '?'}tenant={self.tenant}" if self.tenant else ""
        await self.page.goto(f"{self.url}/console#/{route}{query}")

    async def sign_in(self, key=API_KEY):
        await self.page.get_by_label(re.compile("^Admin.(key|Schlüssel)")).fill(key)
        await self.page.keyboard.press("Enter")

    async def open(self, route=""):
        await self.visit(route)
        await self.sign_in()
        await expect(self.page.locator("#sign-out")).to_be_visible()

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def heading(self):
        return self.page.get_by_role("heading", level=1)

    async def find(self, text, player):
        """Type into the search box of the open dialog, or else of the page, and pick `player`."""
        within = self.dialog if await self.dialog.count() else self.page.get_by_role("main")
        await within.locator("input[type=search]").fill(text)
        the_id = self.page.get_by_text(player, exact=True)
        await within.get_by_role("option").filter(has=the_id).click()

    async def fill(self, fields):
        """A value is text, an option's value, a bool for a tick, or the arguments of `find`."""
        for label, value in fields.items():
            control = self.dialog.get_by_label(label).first
            if isinstance(value, bool):
                await control.set_checked(value)
            elif isinstance(value, tuple):
                await self.find(*value)
            elif await control.evaluate("control => control.tagName") == "SELECT":
                await control.select_option(value)
            else:
                await control.fill(value)

    async def submit(self):
        await self.dialog.get_by_role("button").last.click()

    async def confirm(self):
        await self.submit()
        await expect(self.dialog).to_have_count(0)

    async def act(self, button, naming, fields, state):
        """Fill a dialog in and cancel it, which leaves `state()` as it was; then go through with
        it, and return `state()`."""
        before = await state()
        for cancels in (True, False):
            await self.button(button).click()
            await expect(self.dialog).to_contain_text(naming)
            await self.fill(fields)
            await (self.button("Cancel").click() if cancels else self.submit())
            await expect(self.dialog).to_have_count(0)
            if cancels:
                await expect(self.button(button)).to_be_focused()
                assert await state() == before
        return await state()
