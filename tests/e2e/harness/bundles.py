"""Archives as packages come in: sound ones, and ones with whatever entries a test wants."""

import gzip
import hashlib
import io
import json
import stat
import tarfile
import warnings
import zipfile
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple


class Entry(NamedTuple):
    name: str
    content: str | bytes = ""  # or a link's target
    type: bytes = tarfile.REGTYPE
    mode: int = 0o644

    def data(self) -> bytes:
        return self.content.encode() if isinstance(self.content, str) else self.content


Files = Mapping[str, str | bytes]
ZIP_TYPES = {
    tarfile.REGTYPE: stat.S_IFREG,
    tarfile.DIRTYPE: stat.S_IFDIR,
    tarfile.SYMTYPE: stat.S_IFLNK,
    tarfile.CHRTYPE: stat.S_IFCHR,
}


def digest_of(data: bytes, algorithm: str = "sha256") -> str:
    return f"{algorithm}:{hashlib.new(algorithm, data).hexdigest()}"


def entries_of(files: Files) -> list[Entry]:
    return [Entry(name, content) for name, content in files.items()]


def tar_gz(entries: Iterable[Entry]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for entry in entries:
            header = tarfile.TarInfo(entry.name)
            header.type, header.mode = entry.type, entry.mode
            if header.isreg():
                header.size = len(entry.data())
            else:
                header.linkname = entry.data().decode()
            archive.addfile(header, io.BytesIO(entry.data()))
    return gzip.compress(buffer.getvalue(), compresslevel=1, mtime=0)


def zip_of(entries: Iterable[Entry]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of names that come twice
        for entry in entries:
            header = zipfile.ZipInfo(entry.name)
            header.external_attr = (ZIP_TYPES[entry.type] | entry.mode) << 16
            archive.writestr(header, entry.data(), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def mcpb_manifest(name: str = "demo", **members: Any) -> dict[str, Any]:
    """That of a server which is the shell script server.sh."""
    command = {"command": "sh", "args": ["${__dirname}/server.sh"]}
    return {
        "manifest_version": "0.3",
        "name": name,
        "version": "1.0.0",
        "description": "A server for tests",
        "author": {"name": "Test"},
        "server": {"type": "binary", "entry_point": "server.sh", "mcp_config": command},
        **members,
    }


def mcpb(files: Files | None = None, name: str = "demo", **members: Any) -> bytes:
    manifest = json.dumps(mcpb_manifest(name, **members))
    return zip_of(entries_of({"manifest.json": manifest, "server.sh": "echo hi", **(files or {})}))


def signed(bundle: bytes, signature: bytes) -> bytes:
    length = len(signature).to_bytes(4, "little")
    return bundle + b"MCPB_SIG_V1" + length + signature + b"MCPB_SIG_END"
