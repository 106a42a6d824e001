"""Schemathesis against a server process with one live and one finished match."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.server import API_TOKEN, run_server_process

CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
)
# Almost all random ids and names would be rejected before they reach a query.
CONFIG_TEMPLATE = """
[dictionaries.matches]
values = {match_ids}
[dictionaries.players]
values = ["atp-jannik-sinner", "atp-carlos-alcaraz", "wta-iga-swiatek"]
[dictionaries.scores]
values = ["6-4 3-2 30-15", "6-6 5-4", "6-0 6-0", "0-6 5-5", ""]
[parameters]
"path.match_id" = {{ dictionary = "matches", probability = 0.8 }}
"path.player_id" = {{ dictionary = "players", probability = 0.8 }}
"query.player1" = {{ dictionary = "players", probability = 0.8 }}
"query.player2" = {{ dictionary = "players", probability = 0.8 }}
"query.score" = {{ dictionary = "scores", probability = 0.8 }}
"""


@pytest.mark.slow
def test_generated_requests_return_documented_responses_and_no_server_error(
    database_url, tmp_path, is_full_run
):
    example_count = 50 if is_full_run else 5
    with run_server_process(database_url) as server:
        scores = ("6-4 3-2", "6-0 6-0")
        match_ids = [server.push_score(id=score, score=score)["id"] for score in scores]
        (tmp_path / "schemathesis.toml").write_text(CONFIG_TEMPLATE.format(match_ids=match_ids))
        command = [
            *(Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"),
            *("--header", f"Authorization: Bearer {API_TOKEN}", "--checks", ",".join(CHECKS)),
            *("--seed", "1", "--max-examples", str(example_count), "--generation-database", "none"),
            *("--phases", "examples,coverage,fuzzing", "--suppress-health-check", "all"),
            *("--exclude-path", "/api/v1/stream"),  # The response never ends.
        ]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr + server.log
        assert "Traceback" not in server.log
