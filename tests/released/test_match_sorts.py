from tests.support.api import get_json
from tests.support.server import create_test_client, wait_until


def test_released_matches_are_sorted_by_excitement_after_upgrade(release, upgraded_url, clock):
    with create_test_client(upgraded_url, data_dir=release.data_directory) as client:
        client.headers["Cache-Control"] = "no-cache"
        wait_until(lambda: "unsorted_count" not in get_json(client, "matches", sort="excitement"))
        ended = get_json(client, "matches", status="finished,retired,walkover,cancelled")["matches"]
        excitement_by_id = {
            match["id"]: get_json(client, f"matches/{match['id']}/story")["excitement"]
            for match in ended
        }
        matches = get_json(client, "matches", sort="excitement")["matches"]
    assert len(ended) > 1
    expected = sorted(excitement_by_id.values(), reverse=True)
    assert [excitement_by_id[match["id"]] for match in matches] == expected
