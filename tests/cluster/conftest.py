import dask
import distributed
import pytest

from tests.service.deployment import community, trained_url  # noqa: F401


@pytest.fixture(scope="session")
def database_kind():
    """The cluster never sees the database."""
    return "sqlite"


@pytest.fixture
def cluster():
    """Three workers in this process, which has the kernels loaded already. All their data still crosses sockets.

    With no host, or with its in-process protocol, Dask would look for its own address by way of a public one.
    """
    with (
        dask.config.set({"distributed.worker.profile.enabled": False}),
        distributed.LocalCluster(
            host="127.0.0.1",
            protocol="tcp://",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            processes=False,
            n_workers=3,
            threads_per_worker=1,
            memory_limit=None,
        ) as started,
    ):
        yield started
