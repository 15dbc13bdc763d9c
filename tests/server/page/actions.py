"""What a user does and sees on the page."""

import os
from pathlib import Path

from playwright.sync_api import expect


def opened(page, url):
    page.goto(f"{url}/play")
    expect(page.locator("#database")).to_have_text("default")
    return page


def finished(page):
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")


def write(page, sql):
    page.press("#sql", "Control+a")
    page.keyboard.insert_text(sql)


def written(page):
    return "\n".join(page.locator("#sql .cm-line").all_text_contents())


def run(page, sql, key="Control+Enter"):
    write(page, sql)
    page.press("#sql", key)
    finished(page)


def choose(page, mode):
    page.get_by_role("radio", name=mode).click()


def shows(page, selector, text):
    expect(page.locator(selector)).to_contain_text(text)


def cells(page):
    return page.locator("#result tbody td").all_text_contents()


def picture(page, name):
    if folder := os.getenv("PLAY_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"), full_page=name != "play")
