from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from app import priority
from app.priority import pause_for_writer, prioritize_writer
from tests.support.server import TIMEOUT_SECONDS


@pytest.fixture
def reader(monkeypatch):
    monkeypatch.setattr(priority, "MAX_PAUSE_SECONDS", TIMEOUT_SECONDS)
    with ThreadPoolExecutor(1) as executor:
        yield executor


def test_reader_pauses_until_last_write_ends(reader):
    with prioritize_writer():
        with prioritize_writer():
            pause = reader.submit(pause_for_writer)
        assert wait([pause], 0.02).not_done
    pause.result(TIMEOUT_SECONDS / 2)


def test_reader_pauses_for_each_of_two_consecutive_writes(reader):
    for write_seconds in (0.1, 0.02):
        with prioritize_writer():
            pause = reader.submit(pause_for_writer)
            assert wait([pause], write_seconds).not_done
        pause.result(TIMEOUT_SECONDS / 2)


def test_thread_that_prioritizes_writer_does_not_pause(reader):
    def pause_during_write():
        with prioritize_writer():
            pause_for_writer()

    reader.submit(pause_during_write).result(TIMEOUT_SECONDS / 2)


def test_failed_write_does_not_pause_reader(reader):
    with pytest.raises(ZeroDivisionError), prioritize_writer():
        raise ZeroDivisionError
    reader.submit(pause_for_writer).result(TIMEOUT_SECONDS / 2)


def test_blocked_writer_does_not_pause_reader_at_every_row(reader, monkeypatch):
    # With a pause at every row, these would take ten times the timeout.
    monkeypatch.setattr(priority, "MAX_PAUSE_SECONDS", 0.02)
    row_count = 500 * TIMEOUT_SECONDS
    with prioritize_writer():
        reader.submit(lambda: [pause_for_writer() for _ in range(row_count)]).result(
            TIMEOUT_SECONDS
        )
