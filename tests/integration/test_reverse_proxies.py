"""The examples in docs/deployment, run by real nginx and Caddy on loopback addresses."""

import os
import shutil
import subprocess
from contextlib import contextmanager, suppress

import httpx
import pytest

from app.runtime.service import Service
from app.settings import Settings
from app.storage.schema import open_database
from app.web.application import create_app
from app.web.server import build_server_config
from tests.support.live_pages import open_live_page
from tests.support.reference import PROJECT_ROOT, skip_or_fail_in_ci
from tests.support.server import (
    API_TOKEN,
    TIMEOUT_SECONDS,
    build_score_payload,
    find_free_port,
    push_score,
    read_events,
    wait_until,
)
from tests.support.server_thread import run_server_thread

USER_NAME, PASSWORD = "reader", "a-password"
NGINX_MAIN_CONFIG = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log off; client_body_temp_path .; proxy_temp_path .;
    fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    ssl_protocols TLSv1.3;
    include site.conf;
}
"""
CADDY_GLOBAL_OPTIONS = "{\nadmin off\nauto_https off\ndefault_bind 127.0.0.1\n}\n"
CERTIFICATE_COMMAND = (
    "openssl req -x509 -newkey ed25519 -nodes -subj /CN=localhost -keyout netcord.key "
    "-out netcord.crt"
)


def read_example(name, replacements):
    text = (PROJECT_ROOT / "docs" / "deployment" / name).read_text()
    for old_text, new_text in replacements.items():
        assert old_text in text
        text = text.replace(old_text, new_text)
    return text


def configure_nginx(directory, port, upstream):
    """Write the configuration, and return the URL's scheme and the command's arguments."""
    subprocess.run(CERTIFICATE_COMMAND.split(), cwd=directory, check=True, capture_output=True)
    (directory / "netcord.htpasswd").write_text(f"{USER_NAME}:{{PLAIN}}{PASSWORD}\n")
    replacements = {
        "127.0.0.1:8000": upstream,
        "listen 443": f"listen 127.0.0.1:{port}",
        "/etc/nginx": str(directory),
    }
    (directory / "site.conf").write_text(read_example("nginx.conf", replacements))
    (directory / "nginx.conf").write_text(NGINX_MAIN_CONFIG)
    return "https", ["-p", directory, "-c", "nginx.conf", "-e", "stderr"]


def configure_caddy(directory, port, upstream):
    replacements = {"127.0.0.1:8000": upstream, "example.org {": f"http://127.0.0.1:{port} {{"}
    config = CADDY_GLOBAL_OPTIONS + read_example("Caddyfile", replacements)
    (directory / "Caddyfile").write_text(config)
    return "http", ["run", "--config", "Caddyfile"]


@contextmanager
def run_netcord(directory, read_password):
    """Yield the `host:port` of a service under /tennis."""
    database_url = f"sqlite:///{directory}/netcord.db"
    settings = Settings(
        database_url=database_url,
        api_token=API_TOKEN,
        read_password=read_password,
        root_path="/tennis",
        demo_fallback=False,
    )
    with (
        open_database(database_url) as database,
        run_server_thread(build_server_config(create_app(Service(settings, database)))) as address,
    ):
        yield "{}:{}".format(*address)


@pytest.fixture(
    scope="module",
    params=[("nginx", configure_nginx, None), ("caddy", configure_caddy, PASSWORD)],
    ids=["nginx with Basic login", "Caddy with a private instance"],
)
def client(request, tmp_path_factory):
    name, configure_proxy, read_password = request.param
    executable = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if executable is None:
        skip_or_fail_in_ci(f"requires {name} on the PATH")
    directory, port = tmp_path_factory.mktemp(name), find_free_port()
    with run_netcord(directory, read_password) as upstream:
        scheme, arguments = configure_proxy(directory, port, upstream)
        env = {"PATH": os.environ["PATH"], "HOME": str(directory)}
        with (
            subprocess.Popen([executable, *arguments], cwd=directory, env=env) as proxy,
            httpx.Client(
                base_url=f"{scheme}://127.0.0.1:{port}/tennis",
                auth=(USER_NAME, PASSWORD),
                headers={"X-API-Key": API_TOKEN},
                timeout=TIMEOUT_SECONDS,
                verify=False,
                trust_env=False,
            ) as client,
        ):

            def is_ready():
                assert proxy.poll() is None, f"{name} exited with status {proxy.returncode}"
                with suppress(httpx.TransportError):
                    return client.get("/healthz").is_success

            try:
                wait_until(is_ready, f"{name} to start")
                yield client
            finally:
                proxy.kill()


def test_read_requires_login(client):
    no_token = {"X-API-Key": ""}
    assert client.get("/", headers=no_token, auth=None).status_code == 401
    assert '"/tennis/static/' in client.get("/", headers=no_token).text


def test_write_requires_token_besides_login(client):
    payload = build_score_payload()
    assert client.post("/api/v1/scores", json=payload, headers={"X-API-Key": ""}).status_code == 401
    assert client.post("/api/v1/scores", json=payload).status_code == 200


def test_stream_delivers_pushed_score(client):
    with client.stream("GET", "/api/v1/stream", headers={"X-API-Key": ""}) as response:
        push_score(client, id="streamed", score="3-2")
        _, event_name, match = next(read_events(response))
    assert (event_name, match["score"]) == ("match", "3-2")


@pytest.mark.parametrize("encoding", ["gzip", "identity"])
def test_live_page_receives_each_patch_unbuffered(client, encoding):
    match = push_score(client, id=encoding)
    headers = {"X-API-Key": "", "Accept-Encoding": encoding}
    with open_live_page(client, f"/matches/{match['id']}", headers=headers) as page:
        for score in "0-0 15-0", "0-0 30-0":
            push_score(client, id=encoding, score=score)
            assert page.read_update()[-1][0] == "patch"
            assert score in page.regions["title"]


@pytest.mark.parametrize(("path", "expected_path"), [("", "/"), ("/ratings/", "/ratings")])
def test_redirect_keeps_scheme_port_and_prefix(client, path, expected_path):
    base_url = str(client.base_url).removesuffix("/")
    assert client.get(base_url + path).next_request.url == base_url + expected_path
