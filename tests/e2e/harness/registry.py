"""A registry on loopback that speaks the /v1 API, the official one and enough of npm's."""

import base64
import hashlib
import json
import select
import socket
import ssl
import subprocess
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import pytest

from .bundles import Files, digest_of, entries_of, tar_gz
from .world import COMMAND_SECONDS, World

Json = dict[str, Any]
OFFICIAL_META = "io.modelcontextprotocol.registry/official"


@dataclass
class Reply:
    status: int = 200
    body: bytes | Json = b""
    headers: Mapping[str, str] = field(default_factory=dict)
    cut: bool = False  # the connection ends halfway through the body
    gate: threading.Event | None = None  # the second half waits for it
    sized: bool = True


class Request(NamedTuple):
    path: str
    authorization: str | None
    body: bytes


class Published(NamedTuple):
    answer: Json  # as it is served: change it to make the registry lie
    path: str
    bundle_path: str
    bundle: bytes


def redirect(url: str, status: int = 302) -> Reply:
    return Reply(status, headers={"Location": url})


class Registry:
    def __init__(self, certificate: Path | None = None) -> None:
        self.routes: dict[str, Reply] = {}
        self.first: dict[str, list[Reply]] = defaultdict(list)  # each is given once, before those
        self.requests: list[Request] = []
        self.authorization: str | None = None  # what a GET must bring
        self.tunnels: dict[str, int] = {}  # as a proxy, the port on loopback for a HOST:PORT
        self._server = _Server(self)
        self.port = self._server.server_address[1]
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)

    def __enter__(self) -> "Registry":
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def go_down(self) -> None:
        """Drops every connection, and keeps the port, so that nobody else can get it."""
        self._server.is_down = True

    def count(self, path: str) -> int:
        return sum(request.path == path for request in self.requests)

    def publish(
        self,
        name: str = "acme/tool",
        version: str = "1.0.0",
        files: Files | None = None,
        bundle: bytes | None = None,
        algorithm: str = "sha256",
        **members: Any,
    ) -> Published:
        """Adds a /v1 package, which by default runs ./server. MEMBERS go into its manifest."""
        org, _, short = name.partition("/")
        files = files or {"server": f"#!/bin/sh\necho {name} {version}\n"}
        bundle = bundle or tar_gz(entries_of(files))
        git_sha = hashlib.sha1(bundle).hexdigest()
        manifest = {
            "schema_version": "1.0",
            "package": {"id": name, "version": version, "git_sha": git_sha},
            "bundle": {"digest": digest_of(bundle, algorithm), "size_bytes": len(bundle)},
            "transport": {"type": "stdio"},
            "entrypoints": [
                {"os": "linux", "arch": arch, "command": "./server"} for arch in ("amd64", "arm64")
            ],
            **members,
        }
        resolved: Json = {"version": version, "git_sha": git_sha, "status": "published"}
        for part, data in (("manifest", json.dumps(manifest).encode()), ("bundle", bundle)):
            digest = digest_of(data, algorithm)
            url = f"/v1/org/{org}/artifacts/{digest}/{part}"
            resolved[part] = {"digest": digest, "url": url, "size_bytes": len(data)}
            self.routes[url] = Reply(body=data)

        answer = {"package": name, "resolved": resolved | {"certification_level": 1}}
        path = f"/v1/org/{org}/mcps/{short}/resolve?ref="
        digests = resolved["manifest"]["digest"], resolved["bundle"]["digest"]
        for ref in (version, "latest", git_sha[:7], *digests):
            self.routes[path + ref] = Reply(body=answer)
        return Published(answer, path + version, resolved["bundle"]["url"], bundle)

    def list_server(self, name: str, *packages: Json, version: str = "1.0.0") -> Json:
        """Adds a server to the official API, and returns the answer about it."""
        answer = {
            "server": {"name": name, "version": version, "packages": list(packages)},
            "_meta": {OFFICIAL_META: {"status": "active", "isLatest": True}},
        }
        for ref in (version, "latest"):
            self.routes[f"/v0.1/servers/{name}/versions/{ref}"] = Reply(body=answer)
        return answer

    def host_mcpb(self, bundle: bytes, file: str = "server.mcpb") -> Json:
        """Serves a bundle, and returns its entry for list_server."""
        self.routes[f"/files/{file}"] = Reply(body=bundle)
        return {
            "registryType": "mcpb",
            "identifier": f"{self.url}/files/{file}",
            "fileSha256": hashlib.sha256(bundle).hexdigest(),
            "transport": {"type": "stdio"},
        }

    def host_npm(self, name: str, files: Files, **members: Any) -> Json:
        """Serves version 1.0.0 below /npm, and returns its entry for list_server."""
        manifest = {"name": name, "version": "1.0.0", **members}
        content: dict[str, str | bytes] = {"package.json": json.dumps(manifest), **files}
        tarball = tar_gz(entries_of({f"package/{path}": data for path, data in content.items()}))
        integrity = "sha512-" + base64.b64encode(hashlib.sha512(tarball).digest()).decode()
        path = f"/npm/{name}/-/1.0.0.tgz"
        dist = {"tarball": self.url + path, "integrity": integrity}
        versions = {"1.0.0": manifest | {"dist": dist}}
        self.routes[path] = Reply(body=tarball)
        self.routes[f"/npm/{name}"] = Reply(
            body={"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": versions}
        )
        return {
            "registryType": "npm",
            "identifier": name,
            "version": "1.0.0",
            "transport": {"type": "stdio"},
        }

    def reply_to(self, request: Request) -> Reply:
        self.requests.append(request)
        if self.first[request.path]:
            return self.first[request.path].pop(0)
        if self.authorization not in (None, request.authorization) and not request.body:
            message = f"not allowed: {request.authorization}"
            return Reply(401, {"error": "unauthorized", "message": message})
        return self.routes.get(request.path, Reply(404, {"error": "not_found", "message": "none"}))


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, owner: Registry) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.owner = owner
        self.is_down = False


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def handle(self) -> None:
        with suppress(OSError):  # a client may hang up on what it does not like
            if not self.server.is_down:
                super().handle()

    def do_GET(self) -> None:
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(unquote(self.path), self.headers.get("Authorization"), sent)
        reply = self.server.owner.reply_to(request)
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        length = {"Content-Length": str(len(body))} if reply.sized else {}

        self.send_response(reply.status)
        for name, value in {**length, **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[: len(body) // 2])
        if reply.gate:
            reply.gate.wait(COMMAND_SECONDS)
        if not reply.cut:
            self.wfile.write(body[len(body) // 2:])

    do_POST = do_GET

    def do_CONNECT(self) -> None:
        owner = self.server.owner
        if self.path not in owner.tunnels:
            return self.do_GET()

        owner.requests.append(Request(self.path, None, b""))
        with socket.create_connection(("127.0.0.1", owner.tunnels[self.path])) as far:
            self.send_response(200)
            self.end_headers()
            other = {far: self.connection, self.connection: far}
            while ready := select.select(list(other), [], [], COMMAND_SECONDS)[0]:
                if not (data := ready[0].recv(65536)):
                    break
                other[ready[0]].sendall(data)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def make_certificate(folder: Path, name: str = "IP:127.0.0.1") -> tuple[Path, Path]:
    """Returns a new authority's certificate, and a server's key and certificate from it."""
    folder.mkdir()
    new = "openssl req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
    script = f"""
        {new} -subj /CN=authority -keyout ca.key -out ca.crt
        {new} -subj /CN=server -keyout server.key -out server.crt -CA ca.crt -CAkey ca.key \\
            -addext subjectAltName={name} -addext basicConstraints=CA:false
        cat server.key server.crt >server.pem"""
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True, capture_output=True)
    return folder / "ca.crt", folder / "server.pem"


def configure(world: World, **settings: object) -> None:
    """Writes ~/.mcp/config.yaml. Retries do not wait unless SETTINGS say so."""
    settings.setdefault("retry_delay", 0)
    lines = (f"{key}: {json.dumps(value)}\n" for key, value in settings.items())
    world.write({".mcp/config.yaml": "".join(lines)}, world.home)


def point_at(world: World, registry: Registry) -> None:
    """Makes it every registry of WORLD, and its proxy too, so that nothing can go elsewhere."""
    configure(world)
    world.env |= {
        "MCP_REGISTRY_URL": registry.url,
        "MCP_OFFICIAL_REGISTRY_URL": registry.url,
        "npm_config_registry": f"{registry.url}/npm/",
        "npm_config_globalconfig": str(world.root / "no-npmrc"),
        "http_proxy": f"http://127.0.0.1:{registry.port}",
        "https_proxy": f"http://127.0.0.1:{registry.port}",
    }


@pytest.fixture
def registry(world: World) -> Iterator[Registry]:
    with Registry() as made:
        point_at(world, made)
        yield made
