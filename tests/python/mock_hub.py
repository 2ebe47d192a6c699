"""A stand-in for the Hugging Face hub, on this machine, for the real client to ask."""

import contextlib
import hashlib
import http.server
import threading
import urllib.parse

from huggingface_hub import constants

from sprat import _hub


class Hub:
    def __init__(self):
        self.repository = "owner/repo"
        self.commits, self.revisions, self.requests = {}, {}, []
        # A status and an error code, in place of any answer.
        self.failure = None
        self.may_answer = threading.Event()
        self.may_answer.set()

    def publish(self, files, revision="main"):
        commit = hashlib.sha1(repr(files).encode()).hexdigest()
        self.commits[commit] = files
        self.revisions |= {revision: commit, commit: commit}
        return commit

    def downloads(self):
        return [path.split("/", 5)[5] for method, path in self.requests if method == "GET"]

    def answer(self, path):
        """The status, the headers and the body."""
        repository, _, rest = path[1:].partition("/resolve/")
        revision, _, file = map(urllib.parse.unquote, rest.partition("/"))
        commit = self.revisions.get(revision)
        if self.failure:
            status, code = self.failure
        elif repository != self.repository:
            status, code = 401, "RepoNotFound"
        elif not commit:
            status, code = 404, "RevisionNotFound"
        elif file not in self.commits[commit]:
            status, code = 404, "EntryNotFound"
        else:
            body = self.commits[commit][file]
            return 200, {"X-Repo-Commit": commit, "ETag": hashlib.sha1(body).hexdigest()}, body
        return status, {"X-Error-Code": code}, b""


@contextlib.contextmanager
def serving(cache, monkeypatch):
    hub = Hub()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            hub.requests.append((self.command, self.path))
            hub.may_answer.wait()
            status, headers, body = hub.answer(self.path)
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(body)}).items():
                self.send_header(name, str(value))
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        endpoint = f"http://127.0.0.1:{server.server_port}"
        # The client has read its variables on import.
        settings = {
            "ENDPOINT": endpoint,
            "HUGGINGFACE_CO_URL_TEMPLATE": endpoint + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(cache),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_TELEMETRY": True,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        }
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(_hub, "_fetched", {})
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield hub
        finally:
            hub.may_answer.set()
            server.shutdown()
