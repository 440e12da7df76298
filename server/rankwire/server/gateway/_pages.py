"""Serves the fixed documents: the web pages, the JavaScript client and the OpenAPI description.

The files are listed once, so no request ever names a path on disk. The pages refer to each other
by relative URLs, and so work under any prefix that a proxy gives them.
"""

from functools import cache
from hashlib import blake2b
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import msgspec
import orjson

import rankwire.web
from rankwire.protocol import OPS, Problem

from ._http_messages import HttpRequest, Response

_PAGES = {"/": "index.html", "/overlay": "overlay.html", "/console": "console.html"}
_HTML = "text/html; charset=utf-8"
_TYPES = {
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
    ".txt": "text/plain; charset=utf-8",
}
_URL_PUNCTUATION = ":/%#?=@[]!$&'()*+,;"
_WEBSOCKET_ONLY = ("op", "id", "seq", "ack")
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)


class _File(NamedTuple):
    body: bytes
    media_type: str
    headers: dict[str, str]


def find_page(request: HttpRequest) -> Response | None:
    path = request.path
    if path == "/openapi.json":
        return Response(200, {"content-type": "application/json"}, _openapi())
    if path.endswith("/") and path[:-1] in _PAGES.keys() - {"/"}:
        # Behind a proxy, an absolute URL would lose https:// and the proxy's path prefix.
        location = f"..{path[:-1]}?{quote(request.query, _URL_PUNCTUATION)}".removesuffix("?")
        return Response(307, {"location": location})
    if (file := _files().get(path)) is None:
        return None
    if file.headers["etag"] in (request.header(b"if-none-match") or ""):
        return Response(304, file.headers)
    return Response(200, file.headers | {"content-type": file.media_type}, file.body)


@cache
def _files() -> dict[str, _File]:
    web = Path(rankwire.web.__file__).parent
    # The wheel has a copy of the npm package's sources, and a clone has the originals.
    client = web / "js" if (web / "js").is_dir() else web.parents[2] / "js" / "src"
    files = {}
    for url, name in _PAGES.items():
        if (web / name).is_file():
            # Only the console can change data, so only it needs protection from frames.
            policy = f"{_POLICY}; frame-ancestors 'none'" if url == "/console" else _POLICY
            files[url] = _read(web / name, _HTML, {"content-security-policy": policy})
    # A module is fetched with CORS, so this is what lets other sites embed a board.
    headers = {"content-security-policy": _POLICY, "access-control-allow-origin": "*"}
    for prefix, folder in (("/app", web / "app"), ("/js", client)):
        for path in folder.rglob("*"):
            if media_type := _TYPES.get(path.suffix):
                url = f"{prefix}/{path.relative_to(folder).as_posix()}"
                files[url] = _read(path, media_type, headers)
    return files


def _read(path: Path, media_type: str, headers: dict[str, str]) -> _File:
    body = path.read_bytes()
    common = {
        "etag": f'"{blake2b(body, digest_size=12).hexdigest()}"',
        "cache-control": "no-cache",  # after an upgrade, old and new modules must not mix
        "referrer-policy": "no-referrer",
        "x-content-type-options": "nosniff",
    }
    return _File(body, media_type, common | headers)


@cache
def _openapi() -> bytes:
    ops = [op for op in OPS.values() if op.http]
    types = [Problem, *(op.request for op in ops), *(op.answer for op in ops)]
    refs, schemas = msgspec.json.schema_components(
        types, ref_template="#/components/schemas/{name}"
    )
    _widen_integers(schemas)
    ref_of = dict(zip(types, refs, strict=True))
    paths = {}
    for op in ops:
        schema = schemas[op.request.__name__]
        for field in _WEBSOCKET_ONLY:
            schema["properties"].pop(field, None)
        schema["required"].remove("op")
        fields = msgspec.structs.fields(op.request)
        schema["required"] += [field.name for field in fields if field.default is msgspec.UNSET]
        paths[f"/v1/{op.name}"] = {
            "post": {
                "operationId": op.name,
                "description": f"{op.summary}\n\nThe least role that may call it: {op.role}.",
                "security": [{"bearer": []}, *([{}] if op.role == "spectator" else [])],
                "requestBody": {
                    "required": bool(schema["required"]),
                    "content": {"application/json": {"schema": ref_of[op.request]}},
                },
                "responses": {
                    "200": _response("The answer.", "ok", ref_of[op.answer]),
                    "default": _response("A refusal.", "error", ref_of[Problem]),
                },
            }
        }
    info = {"title": "Rankwire", "version": version("rankwire")}
    schemes = {"bearer": {"type": "http", "scheme": "bearer"}}
    parts = {"schemas": schemas, "securitySchemes": schemes}
    return orjson.dumps({"openapi": "3.1.0", "info": info, "paths": paths, "components": parts})


def _widen_integers(schema: object) -> None:
    """Marks integers as int64. Java and C# generators assume 32 bits, too few for a score."""
    if isinstance(schema, dict):
        if schema.get("type") == "integer":
            schema["format"] = "int64"
        schema = list(schema.values())
    for part in schema if isinstance(schema, list) else ():
        _widen_integers(part)


def _response(description: str, field: str, content: dict[str, Any]) -> dict[str, Any]:
    schema = {"type": "object", "properties": {field: content}, "required": [field]}
    return {"description": description, "content": {"application/json": {"schema": schema}}}
