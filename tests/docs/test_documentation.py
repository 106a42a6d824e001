import json
import os
import re
import subprocess
import sys
from itertools import count

import pytest
from typer.main import get_command

from app.cli.main import cli
from app.settings import SECRET_NAMES, Settings
from docs.generate import RENDERER_BY_FILE_NAME
from tests.support.reference import PROJECT_ROOT
from tests.support.server import API_TOKEN, create_test_client, run_server_process, wait_until

PAGE_PATHS = [
    PROJECT_ROOT / "README.md",
    PROJECT_ROOT / "CHANGELOG.md",
    *sorted(PROJECT_ROOT.glob("docs/*.md")),
]
DOCUMENTATION = "\n".join(path.read_text() for path in PAGE_PATHS)
API_GUIDE = (PROJECT_ROOT / "docs/api.md").read_text()
DOCUMENTED_BASE_URL = "http://127.0.0.1:8000"


def find_api_examples(language):
    return re.findall(rf"```{language}\n(.*?)```", API_GUIDE, re.DOTALL)


@pytest.mark.parametrize("file_name", RENDERER_BY_FILE_NAME)
def test_generated_reference_is_up_to_date(file_name):
    expected = RENDERER_BY_FILE_NAME[file_name]()
    assert (PROJECT_ROOT / "docs" / file_name).read_text() == expected, "run `make docs`"


def test_every_setting_has_description():
    assert [name for name, field in Settings.model_fields.items() if not field.description] == []


def test_every_command_parameter_has_help_text():
    undocumented = [
        f"{name} {parameter.name}"
        for name, command in get_command(cli).commands.items()
        for parameter in command.params
        if not (parameter.help or parameter.hidden)
    ]
    assert undocumented == []


def test_docs_name_every_setting_and_no_other():
    expected = {f"NETCORD_{name.upper()}" for name in Settings.model_fields}
    file_variables = {f"NETCORD_{name.upper()}_FILE" for name in SECRET_NAMES}
    assert set(re.findall(r"NETCORD_[A-Z_]*[A-Z]\b", DOCUMENTATION)) - file_variables == expected


def test_docs_name_every_command_and_option():
    for name, command in get_command(cli).commands.items():
        flags = [flag for parameter in command.params for flag in parameter.opts if flag[0] == "-"]
        assert [text for text in (f"netcord {name}", *flags) if text not in DOCUMENTATION] == []


def test_docs_name_every_route_and_metric(sqlite_url):
    with create_test_client(sqlite_url) as client:
        paths = [
            path.removeprefix("/api/v1") for path in client.get("/openapi.json").json()["paths"]
        ]
        metric_names = re.findall(r"# TYPE (netcord_\w+)", client.get("/metrics").text)
    assert metric_names
    assert [name for name in paths + metric_names if f"{name}`" not in DOCUMENTATION] == []


@pytest.mark.parametrize("page_path", PAGE_PATHS, ids=lambda path: path.name)
def test_relative_links_resolve_to_existing_file_and_heading(page_path):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page_path.read_text()):
        target_path = page_path.parent / (path or page_path.name)
        assert target_path.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target_path.read_text().lower(), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
            assert anchor in anchors, f"{path}#{anchor}"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with run_server_process(f"sqlite:///{tmp_path_factory.mktemp('docs')}/netcord.db") as server:
        yield server


@pytest.mark.parametrize(
    "example", [example for block in find_api_examples("sh") for example in block.split("\n\n")]
)
def test_curl_example_returns_json(server, example):
    script = example.replace(DOCUMENTED_BASE_URL, server.url)
    script = script.replace("curl ", "curl --fail --noproxy '*' ")
    env = os.environ | {"NETCORD_API_TOKEN": API_TOKEN}
    output = subprocess.run(script, shell=True, env=env, capture_output=True, check=True).stdout
    assert json.loads(output).keys() & {"matches", "probability", "match", "kelly"}


def test_python_example_prints_finished_match_and_exits(server):
    (example,) = find_api_examples("python")
    command = [sys.executable, "-c", example.replace(DOCUMENTED_BASE_URL, server.url)]
    env, match_ids = os.environ | {"no_proxy": "*"}, count()
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as script:

        def push_result_and_check_exit():
            # Repeated, because the example receives only the events after it has connected.
            server.push_score(id=next(match_ids), score="6-0 6-0")
            return script.poll() is not None

        wait_until(push_result_and_check_exit, "the example to exit")
        assert script.stdout.read() == "Jannik Sinner 6-0 6-0 100.0%\n"
