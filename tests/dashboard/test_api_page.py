from urllib.parse import urlsplit


def test_behind_a_proxy_the_api_page_sends_requests_under_its_prefix(empty, tab):
    asked = []

    def proxy(route):
        asked.append(urlsplit(route.request.url).path)
        reply = empty.client.get(asked[-1].removeprefix("/recommender"))
        route.fulfill(status=reply.status_code, body=reply.content, content_type=reply.headers["content-type"])

    tab.page.route("**/*", proxy)
    tab.open(empty, "recommender/docs#/Operations/access")
    tab.button("Try it out").click()
    with tab.page.expect_response("**/access"):
        tab.button("Execute").click()
    assert "/recommender/access" in asked
    assert all(path.startswith("/recommender/") for path in asked)
