"""What one worker holds in memory, and how it keeps up with the database."""

import asyncio
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from aftertaste.errors import AftertasteError
from aftertaste.model.data.events import Events, Kind
from aftertaste.model.data.ratings import History
from aftertaste.model.ranking.query import Query
from aftertaste.queries.catalogue import Catalogue
from aftertaste.queries.engine import Engine, Release
from aftertaste.queries.filters import Filters
from aftertaste.queries.lists import recommend
from aftertaste.queries.predictions import predict
from aftertaste.settings import Config
from aftertaste.store.census import Census
from aftertaste.store.database import Database
from aftertaste.store.errors import DatabaseUnavailable
from aftertaste.store.items import changed_items, only_added_since
from aftertaste.store.keys import Keyring, load_keyring
from aftertaste.store.models import fallback_versions
from aftertaste.store.posting import event_poster, rating_poster
from aftertaste.store.records import Asked
from aftertaste.store.serving import Reader
from aftertaste.store.state import State
from aftertaste.store.tokens import signing_key
from aftertaste.values import DAY, now
from aftertaste_service.live.results import LiveResults
from aftertaste_service.live.users import User, UserCache

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.25
_RETRY_REFUSED_SECONDS = 60
_LOAD_PATIENCE_SECONDS = 25
_MANY_ITEMS = 20_000  # with fewer, a new item is taken in too quickly to be worth serving without it


class ServiceState:
    """Every request checks the keys, the catalogue and its user against the database. Models load behind."""

    def __init__(self, settings: Config, demo: bool = False, shared_folder: Path | None = None) -> None:
        self.settings, self.demo = settings, demo
        self.store = Database.of(settings)
        self.users = UserCache()
        self.catalogue = Catalogue.empty()
        self.engine: Engine | None = None
        self.keyring: Keyring | None = None
        self.list_key = b""  # read with the keyring
        self.results, self.census = LiveResults(self.store), Census(self.store)
        self.seen: State | None = None  # as of the latest trip
        self.refused: dict[int, float] = {}  # the live version, if it could not be loaded, and when to try again
        self.first_model = asyncio.Event()
        self.ratings, self.events = rating_poster(self.store), event_poster(self.store)
        self._shared_folder = shared_folder
        self._reader = Reader(self.store)
        self._updating_keys, self._updating_catalogue = asyncio.Lock(), asyncio.Lock()
        # Always the same two threads: the allocator keeps freed memory by thread, a model's worth in each.
        self._model_thread, self._catalogue_thread = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._only_new: tuple[tuple[int, int], asyncio.Task[bool] | None] = (0, 0), None
        self._loading: asyncio.Task[None] | None = None

    async def read(self, user_id: str = "") -> User:
        """One trip to the database, after which `seen`, the keys and this user are current."""
        cached, catalogue = self.users.get(user_id), self.catalogue
        held = cached.held() if cached else Asked(user_id)
        seen, record = await self._reader.read(held)
        self.seen = seen
        if seen.catalogue_revision < catalogue.revision:
            await self._start_afresh(catalogue)
        if self.keyring is None or self.keyring.revision != seen.keys_revision:
            await self._update_keys(seen.keys_revision)
        if cached and (record.revision, record.shown_revision, record.account) == (*held[1:3], cached.account):
            return cached
        user = User(user_id, record, cached)
        self.users.put(user)
        return user

    async def catch_up(self) -> None:
        """Bring the catalogue up to `seen`. A worker with no model waits a while for the one that it is loading."""
        # Fixed now, so that all who queue behind one update share the next, however many changes follow.
        needed = self.seen.catalogue_revision if self.seen else 0
        if needed > self.catalogue.revision:
            async with self._updating_catalogue:
                if needed > self.catalogue.revision:
                    await self._update_catalogue()
        if self.engine is None:
            await self.await_model()

    async def lacks_only_new_items(self, user: User) -> bool:
        """In a large catalogue, and none that this user has met. The next poll takes them in."""
        catalogue, needed = self.catalogue, self.seen.catalogue_revision if self.seen else 0
        if needed <= catalogue.revision or self.engine is None or np.count_nonzero(catalogue.visible) < _MANY_ITEMS:
            return False
        size, met = len(catalogue.ids), (user.member.ratings.item, user.member.events.item, user.shown.events.item)
        if any(items.max(initial=0) >= size for items in met):
            return False
        if (asked := (catalogue.revision, needed)) != self._only_new[0]:
            check = asyncio.to_thread(only_added_since, self.store, catalogue.revision, size)
            self._only_new = asked, asyncio.create_task(check)
        return self._only_new[1] is not None and await self._only_new[1]

    async def await_model(self) -> None:
        if loading := self._follow_live_model():
            await asyncio.wait([loading], timeout=_LOAD_PATIENCE_SECONDS)

    async def watch(self) -> None:
        """Follow the database until cancelled, so that an idle worker is ready too."""
        complaint = None
        while True:
            try:
                await self._poll()
                if complaint:
                    log.info("The database is answering again.")
                complaint = None
            except Exception as error:
                if str(error) != complaint:
                    log.warning("%s", error, exc_info=not isinstance(error, AftertasteError))
                complaint = str(error)
            await asyncio.sleep(_POLL_SECONDS)

    async def close(self) -> None:
        if self._loading:
            await self._loading
        for each in (self._reader, self.ratings, self.events):
            await each.close()
        self._model_thread.shutdown(wait=False)
        self._catalogue_thread.shutdown(wait=False)
        self.results.close()
        self.store.close()

    async def _poll(self) -> None:
        await self.read()
        self._follow_live_model()
        if self.engine:
            await self.catch_up()

    async def _start_afresh(self, stale: Catalogue) -> None:
        """Revisions only rise, so a backup has been restored, and numbers may now stand for other items."""
        async with self._updating_catalogue:
            if self.catalogue is stale:
                log.warning("The database has gone back to an earlier state, and is being read afresh.")
                self.users, self.catalogue, self.engine = UserCache(), Catalogue.empty(), None

    async def _update_keys(self, revision: int) -> None:
        async with self._updating_keys:
            if self.keyring is None or self.keyring.revision != revision:
                admin_key = self.settings.api_key.get_secret_value() if self.settings.api_key else None
                self.list_key = await asyncio.to_thread(signing_key, self.store)
                self.keyring = await asyncio.to_thread(load_keyring, self.store, admin_key)
                if not (len(self.keyring) or self.demo):
                    log.warning("There is no API key, so every request will get 401. Run `aftertaste keys create`.")

    async def _update_catalogue(self, arriving: Release | None = None) -> None:
        def update() -> tuple[Catalogue, Engine | None]:
            catalogue = self.catalogue.updated(changed_items(self.store, self.catalogue.revision))
            if arriving is None:
                return catalogue, self.engine and self.engine.with_catalogue(catalogue)
            engine = Engine.of(arriving, catalogue)
            _warm_up(engine)
            return catalogue, engine

        self.catalogue, self.engine = await asyncio.wrap_future(self._catalogue_thread.submit(update))

    def _follow_live_model(self) -> asyncio.Task[None] | None:
        """Start loading the live model if it is not the one being served. Returns the load that is under way."""
        if self._loading and not self._loading.done():
            return self._loading
        live = self.seen.live_version if self.seen else None
        if live is None or (self.engine and self.engine.version == live):
            self.refused = {}
            return None
        if time.monotonic() < self.refused.get(live, 0):
            return None
        self._loading = asyncio.create_task(self._load_or_fall_back(live))
        return self._loading

    async def _load_or_fall_back(self, live: int) -> None:
        try:
            if await self._load(live):
                return
            if self.engine is None:
                for version in await asyncio.to_thread(fallback_versions, self.store):
                    if version != live and await self._load(version):
                        break
            self.refused = {live: time.monotonic() + _RETRY_REFUSED_SECONDS}
        except DatabaseUnavailable as error:
            log.warning("Model %d will be loaded later. %s", live, error)

    async def _load(self, version: int) -> bool:
        try:
            reading = self._model_thread.submit(Release.load, self.store, version, self._shared_folder)
            release = await asyncio.wrap_future(reading)
            async with self._updating_catalogue:
                await self._update_catalogue(release)
        except DatabaseUnavailable:
            raise
        except Exception as error:
            log.error("Model %d is refused. %s", version, error, exc_info=not isinstance(error, AftertasteError))
            return False
        self.first_model.set()
        log.info("Serving model %d.", version)
        return True


def _warm_up(engine: Engine) -> None:
    """Compile or load the kernels, so that no request waits for them."""
    model, at = engine.model, now()
    items = np.arange(min(model.items, 3), dtype=np.int32)
    history = History(items, np.full(len(items), model.scale.high, np.float32), items.astype(np.int64))
    for user in (model.infer_user(history.as_of()), model.infer_user(History.empty())):
        recommend(engine, user, at, 10, Filters())
        predict(engine, user, items, at)
    # Events, new items, filters and moments in the past have kernels of their own.
    all_new, viewed = np.zeros((1, 2), np.int64), Events.of(items, np.full(len(items), Kind.VIEWED), history.time)
    replace(engine.ranker, arrivals=all_new).recommend(model, user, at, Query(events=viewed))
    earlier = (engine.ranker.latest(at) or at) - DAY
    recommend(engine, user, earlier, 10, Filters(candidates=engine.catalogue.ids[:3]))
