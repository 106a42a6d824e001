"""`netcord replay`, run as a subprocess."""

import pytest

from tests.support.server import create_test_client, run_server_process, wait_until

HEADER = "pbp_id,date,tny_name,tour,draw,server1,server2,winner,pbp,score,adf_flag"
LOVE_SET = ";".join(["SSSS", "RRRR"] * 3)
LOVE_MATCH = f"{LOVE_SET}.{LOVE_SET}"


@pytest.mark.slow
def test_replay_completes_selected_match_and_leaves_database_empty(sqlite_url, tmp_path):
    points_path = tmp_path / "points.csv"
    rows = [
        f"1,28 Jul 14,TestvilleOpen,ATP,Main,Arlo Quill,Bram Marsh,1,{LOVE_MATCH},6-0 6-0,0",
        f"2,29 Jul 14,TestvilleOpen,ATP,Main,Cyril Oxbow,Dario Yarrow,1,{LOVE_MATCH},6-0 6-0,0",
        "3,30 Jul 14,TestvilleOpen,ATP,Main,Arlo Quill,Dario Yarrow,1,SSSS;RR,6-0 6-0,0",
    ]
    points_path.write_text("\n".join([HEADER, *rows]))
    command = ("replay", points_path, "--player", "quill", "--speed", 1000)
    with run_server_process(sqlite_url, command) as server:
        wait_until(lambda: "Every match has been replayed" in server.log)
        [match] = server.client.get("/api/v1/matches").json()["matches"]
        history = server.client.get(f"/api/v1/matches/{match['id']}/history").json()["history"]
        assert "Rejected 1 of the rows" in server.log
        assert "A replay of a past match" in server.client.get(f"/matches/{match['id']}").text
    assert (match["tournament"], match["score"], match["winner"]) == (
        "Testville Open",
        "6-0 6-0",
        1,
    )
    assert [row["point_winner"] for row in history] == [None, None, *[1] * 48]
    with create_test_client(sqlite_url) as client:
        assert client.get("/api/v1/matches?simulated=true").json()["matches"] == []
