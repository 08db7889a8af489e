"""
The real package managers, set up in a world's home to fetch from an index on loopback.

Every package prints `from NAME`. A manager's `use` script makes a new project, has it depend on the
package $name, and runs that.
"""

import base64
import hashlib
import io
import json
import tarfile
import threading
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from .world import World

Files = Mapping[str, str | bytes]


def _tar(top: str, files: Mapping[str, str]) -> bytes:
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"{top}/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return data.getvalue()


def _zip(files: Mapping[str, str]) -> bytes:
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


def _npm_package(url: str, name: str) -> Files:
    manifest: dict[str, object] = {"name": name, "version": "1.0.0"}
    if name == "scripted":
        manifest["scripts"] = {"postinstall": "touch ran"}
    files = {"package.json": json.dumps(manifest), "index.js": f"console.log('from {name}')"}
    tarball = _tar("package", files)
    digest = base64.b64encode(hashlib.sha512(tarball).digest()).decode()
    dist = {"tarball": f"{url}/npm/{name}.tgz", "integrity": f"sha512-{digest}"}
    listing = {
        "name": name,
        "dist-tags": {"latest": "1.0.0"},
        "versions": {"1.0.0": manifest | {"dist": dist}},
        "time": {"1.0.0": "2020-01-01T00:00:00.000Z"},
    }
    return {f"npm/{name}": json.dumps(listing), f"npm/{name}.tgz": tarball}


def _wheel(_: str, name: str) -> Files:
    wheel, info = f"{name}-1.0-py3-none-any.whl", f"{name}-1.0.dist-info"
    files = {
        f"{name}.py": f"print('from {name}')",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    return {
        f"pypi/{name}/index.html": f'<!DOCTYPE html><a href="{wheel}">{wheel}</a>',
        f"pypi/{name}/{wheel}": _zip(files),
    }


def _crate(url: str, name: str) -> Files:
    crate = _tar(f"{name}-1.0.0", {
        "Cargo.toml": f'[package]\nname = "{name}"\nversion = "1.0.0"\n',
        "src/lib.rs": "",
        "words": f"from {name}\n",
    })
    digest = hashlib.sha256(crate).hexdigest()
    entry = {"name": name, "vers": "1.0.0", "deps": [], "features": {}, "cksum": digest}
    return {
        "cargo/config.json": json.dumps({"dl": f"{url}/cargo/{{crate}}.crate"}),
        f"cargo/{name[:2]}/{name[2:4]}/{name}": json.dumps(entry),
        f"cargo/{name}.crate": crate,
    }


def _go_module(_: str, name: str) -> Files:
    module = f"example.org/{name}"
    files = {
        "go.mod": f"module {module}\n",
        "lib.go": f'package {name}\n\nconst Words = "from {name}\\n"\n',
    }
    return {
        f"go/{module}/@v/list": "v1.0.0\n",
        f"go/{module}/@v/v1.0.0.info": '{"Version": "v1.0.0"}',
        f"go/{module}/@v/v1.0.0.mod": files["go.mod"],
        f"go/{module}/@v/v1.0.0.zip": _zip({f"{module}@v1.0.0/{k}": v for k, v in files.items()}),
    }


def _hook(_: str, name: str) -> Files:
    hook = {"id": "say", "name": "say", "entry": "say", "language": "script", "always_run": True}
    return {
        f"hooks/{name}/.pre-commit-hooks.yaml": json.dumps([hook]),
        f"hooks/{name}/say": f"#!/bin/sh\necho from {name}\n",
    }


@dataclass(frozen=True)
class Manager:
    package: Callable[[str, str], Files]
    use: str  # $offline is --offline or empty, and $INDEX the index's address
    clean: str
    cache: str  # in the home
    after_publishing: str = ""


MANAGERS = {
    "npm": Manager(
        _npm_package,
        """echo {} >package.json; npm install $offline $name; node -e "require('$name')" """,
        "npm cache clean --force",
        ".npm/_cacache",
    ),
    "pnpm": Manager(
        _npm_package,
        """echo {} >package.json; pnpm add $offline $name; node -e "require('$name')" """,
        "pnpm store prune",
        ".local/share/pnpm/store",
    ),
    # pip asks an index anew each time, so only a file's address works without a network.
    "pip": Manager(
        _wheel,
        "pip install --target . $INDEX/pypi/$name/$name-1.0-py3-none-any.whl; python3 $name.py",
        "pip cache purge",
        ".cache/pip",
    ),
    "uv": Manager(
        _wheel,
        "uv pip install $offline --target . $name; python3 $name.py",
        "uv cache clean",
        ".cache/uv",
    ),
    "cargo": Manager(
        _crate,
        """
        printf '[package]\\nname="app"\\n[lib]\\npath="lib.rs"\\n' >Cargo.toml; touch lib.rs
        cargo add $offline $name@1; cargo check $offline
        cat "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/$name-1.0.0/words
        """,
        "rm -rf ~/.cargo/registry/*",
        ".cargo/registry",
    ),
    "go": Manager(
        _go_module,
        """
        go mod init app; ${offline:+env GOPROXY=off} go get example.org/$name@v1.0.0
        echo "package app; import \\"example.org/$name\\"; const _ = $name.Words" >app.go
        go build; cat $(go list -f {{.Dir}} example.org/$name)/lib.go
        """,
        "go clean -modcache",
        "go/pkg/mod",
    ),
    "pre-commit": Manager(
        _hook,
        """
        git init -q; echo "repos: [{repo: '$INDEX/hooks/$name/.git', rev: v1, hooks: [id: say]}]" \\
            >hooks.yaml
        pre-commit run --config hooks.yaml --all-files --verbose
        """,
        "pre-commit clean",
        ".cache/pre-commit",
        """
        for hook in hooks/*; do (
            cd $hook; chmod +x say; git init -q; git add .; git commit -qm hook; git tag v1
            git update-server-info
        ) done
        """,
    ),
}


def settings_for(url: str) -> dict[str, str]:
    return {
        ".npmrc": f"registry={url}/npm/\nupdate-notifier=false\naudit=false\nfetch-retries=0\n",
        ".config/pnpm/config.yaml": "updateNotifier: false\nfetchRetries: 0\n",
        ".config/pip/pip.conf": (
            f"[global]\nindex-url = {url}/pypi\ntrusted-host = 127.0.0.1\nretries = 0\n"
            "disable-pip-version-check = true\n"
        ),
        ".config/uv/uv.toml": f'index-url = "{url}/pypi"\npython-downloads = "never"\n',
        ".cargo/config.toml": (
            '[source.crates-io]\nreplace-with = "local"\n'
            f'[source.local]\nregistry = "sparse+{url}/cargo/"\n'
        ),
        ".config/go/env": f"GOPROXY={url}/go\nGOSUMDB=off\nGOTOOLCHAIN=local\n",
        ".config/go/telemetry/mode": "off",
    }


class _Handler(SimpleHTTPRequestHandler):
    def end_headers(self) -> None:
        self.send_header("Cache-Control", "max-age=3600")
        super().end_headers()

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def serve_index(world: World) -> Iterator[str]:
    """Serves the world's folder `index`, and gives its address."""
    handler = partial(_Handler, directory=str(world.root / "index"))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
