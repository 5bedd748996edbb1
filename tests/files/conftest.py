from tests.service.deployment import community, site, trained_url  # noqa: F401
