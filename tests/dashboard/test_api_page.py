from playwright.sync_api import expect

from tests.dashboard.browsing import PREFIX, hosted


def test_behind_a_proxy_the_api_page_keeps_to_its_prefix(sqlite_url, tab):
    with hosted(sqlite_url, demo=True, proxied=True) as site:
        tab.open(site, "docs#/Operations/access")
        tab.button("Try it out").click()
        with tab.page.expect_response(f"**{PREFIX}/access"):
            tab.button("Execute").click()
        tab.page.get_by_role("link", name="The dashboard").click()
        expect(tab.heading()).to_have_text("Load your ratings")
        assert all(path.startswith(f"{PREFIX}/") for path in tab.requests if path.startswith("/"))
        tab.page.close()
