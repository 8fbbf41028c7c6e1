import asyncio

import pytest

from cj_adapters.http.feed import Feed
from cj_adapters.sqlite.database import prepare_database
from cj_adapters.sqlite.reads import read_outbox
from cj_adapters.sqlite.store import Store
from cj_plugin.engine.change_set import ChangeSet
from cj_plugin.events.outgoing import CustomEvent
from cj_plugin.hashing import hash_text


@pytest.mark.parametrize(
    ("event_count", "deleted_ids", "expected_count"), [(2, "", 2), (1001, "", 1000), (2, "a", 0)]
)
def test_a_long_poll_gets_the_page_that_the_database_has(
    tmp_path, event_count, deleted_ids, expected_count
):
    prepare_database(path := tmp_path / "cj.sqlite3")
    store = Store(path, retention=60, has_webhook=False)
    changes = ChangeSet(markers=list(map(hash_text, deleted_ids)))
    changes.add_events("a", "cause", [CustomEvent(type="test")] * event_count, 1, 0)

    async def poll_during_commit():
        feed = Feed(path)
        poll = asyncio.create_task(feed.read_page(0, 60))
        await asyncio.sleep(0)
        entries = store.commit_changes(changes, {}, 0)
        store.erase_data(1)
        feed.notify_commit(changes, entries)
        return await poll

    page = asyncio.run(poll_during_commit())

    assert page == read_outbox(path, 0)
    assert (len(page.entries), page.latest_cursor) == (expected_count, event_count)
