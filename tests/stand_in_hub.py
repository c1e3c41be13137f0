"""A Hub on loopback, with the routes that `huggingface_hub` uses to upload and download a model.

Requests and answers follow the client's own source: `hf_api.py`, `_commit_api.py`, `lfs.py` and `file_download.py`.
"""

import base64
import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN = "hf_stand_in_token"
_REPO = r"([\w.-]+/[\w.-]+)"


@contextmanager
def serving(handler):
    """A server on a free port, with its address as `url`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@contextmanager
def stand_in_hub():
    """`files` and `private` are by repository. `faults` maps a part of a path to a status, or to "drop"."""
    with serving(_Handler) as hub:
        hub.files, hub.private, hub.blobs, hub.faults, hub.received = {}, {}, {}, {}, []
        yield hub


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def route(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.received.append(self.body)
        path = self.path.partition("?")[0]
        fault = next((fault for part, fault in self.server.faults.items() if part in path), None)
        if fault == "drop":
            return None
        if fault or (self.command == "POST" and self.headers["Authorization"] != f"Bearer {TOKEN}"):
            return self.reply({"error": "Refused."}, fault or 401)
        routes = {
            "/api/repos/create": self.create,
            "/api/validate-yaml": self.validate,
            f"/api/models/{_REPO}/preupload/main": self.preupload,
            rf"/{_REPO}\.git/info/lfs/objects/batch": self.batch,
            r"/blobs/(\w+)": self.put_blob,
            f"/api/models/{_REPO}/commit/main": self.commit,
            rf"/api/models/{_REPO}/tree/\w+": self.tree,
            rf"/api/models/{_REPO}(?:/revision/\w+)?": self.info,
            rf"/{_REPO}/resolve/\w+/(.+)": self.download,
        }
        for pattern, action in routes.items():
            if match := re.fullmatch(pattern, path):
                return action(*match.groups())
        return self.reply({"error": "No such route."}, 404)

    do_GET = do_HEAD = do_POST = do_PUT = route

    def reply(self, content, status=200, **headers):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content_Length": len(content), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def validate(self):
        if re.search(r"^license: .*[A-Z]", json.loads(self.body)["content"], re.MULTILINE):
            return self.reply({"errors": [{"message": '"license" must be one of [apache-2.0, mit]'}]}, 400)
        return self.reply({})

    def create(self):
        request = json.loads(self.body)
        repo = f"{request['organization'] or 'me'}/{request['name']}"
        status = 409 if repo in self.server.files else 200
        self.server.files.setdefault(repo, {})
        self.server.private.setdefault(repo, request.get("visibility") == "private" or request.get("private", False))
        self.reply({"url": f"{self.server.url}/{repo}"}, status)

    def preupload(self, repo):
        paths = [file["path"] for file in json.loads(self.body)["files"]]
        modes = {path: "lfs" if path.endswith(".safetensors") else "regular" for path in paths}
        self.reply({"files": [{"path": path, "uploadMode": modes[path], "shouldIgnore": False} for path in paths]})

    def batch(self, repo):
        blobs = json.loads(self.body)["objects"]
        self.reply(
            {"objects": [{**b, "actions": {"upload": {"href": f"{self.server.url}/blobs/{b['oid']}"}}} for b in blobs]}
        )

    def put_blob(self, oid):
        self.server.blobs[oid] = self.body
        self.reply({}, 200 if hashlib.sha256(self.body).hexdigest() == oid else 400)

    def commit(self, repo):
        files = self.server.files[repo]
        for line in map(json.loads, self.body.splitlines()):
            kind, value = line["key"], line["value"]
            if kind == "deletedFile":
                del files[value["path"]]
            elif kind != "header":
                files[value["path"]] = (
                    base64.b64decode(value["content"]) if kind == "file" else self.server.blobs[value["oid"]]
                )
        self.reply({"commitOid": self.sha(repo), "commitUrl": f"{self.server.url}/{repo}/commit/{self.sha(repo)}"})

    def sha(self, repo):
        return hashlib.sha1(b"".join(self.server.files[repo].values())).hexdigest()

    def tree(self, repo):
        files = self.server.files[repo].items()
        self.reply([{"type": "file", "path": p, "size": len(c), "oid": hashlib.sha1(c).hexdigest()} for p, c in files])

    def info(self, repo):
        if repo not in self.server.files:
            return self.reply({"error": "No such repository."}, 404, X_Error_Code="RepoNotFound")
        siblings = [{"rfilename": path} for path in self.server.files[repo]]
        return self.reply({"id": repo, "sha": self.sha(repo), "siblings": siblings})

    def download(self, repo, path):
        if (content := self.server.files.get(repo, {}).get(path)) is None:
            if repo not in self.server.files:
                return self.reply({"error": "Not found."}, 404, X_Error_Code="RepoNotFound")
            return self.reply({"error": "Not found."}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=self.sha(repo))
        return self.reply(content, X_Repo_Commit=self.sha(repo), ETag=hashlib.sha1(content).hexdigest())
