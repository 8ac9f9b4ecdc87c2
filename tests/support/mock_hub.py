"""A small stand-in for the Hugging Face hub, on a loopback port of this machine."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from textwrap import dedent
from urllib.parse import parse_qs, unquote, urlsplit

from helpers import ROOT, run_python

API = re.compile(
    r"/api/(?:datasets|models)/([^/]+/[^/]+)(?:/(revision|tree|paths-info)/([^/]+)/?(.*))?"
)
FILE = re.compile(r"(?:/datasets)?/([^/]+/[^/]+)/resolve/([^/]+)/(.+)")


# Begins each program that uses the mock. `datasets` would also ask a second host for statistics.
LOOPBACK_ONLY = """
import os, sys

def refuse_other_hosts(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] != "127.0.0.1":
        print(f"The test was about to look up {arguments[0]}.", file=sys.stderr, flush=True)
        os._exit(1)

sys.addaudithook(refuse_other_hosts)
import datasets
datasets.config.USE_PARQUET_EXPORT = False
"""


class MockHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.commits = {}  # by repository, the files of each commit; the last is the newest
        self.requests = []

    def push(self, repository, files):
        commit = hashlib.sha1(repr(files).encode()).hexdigest()
        self.commits.setdefault(repository, {})[commit] = files
        return commit

    def run(self, program, folder):
        """Run Python code that knows this hub alone, with its caches in `folder`."""
        variables = {
            "PYTHONPATH": str(ROOT),
            "DOLMETSCH_CACHE": str(folder / "cache"),
            "HF_ENDPOINT": f"http://127.0.0.1:{self.server_port}",
            "HF_HOME": str(folder / "hf"),
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
            "HF_HUB_DISABLE_XET": "1",
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }
        done = run_python("-c", LOOPBACK_ONLY + dedent(program), cwd=folder, **variables)
        assert done.returncode == 0, done.stderr
        return done


@contextmanager
def running_hub():
    with MockHub() as hub:
        threading.Thread(target=hub.serve_forever, args=[0.01]).start()
        try:
            yield hub
        finally:
            hub.shutdown()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        path = unquote(address.path)
        self.server.requests.append(path)
        api = API.fullmatch(path)
        match = api or FILE.fullmatch(path)
        if not match or match[1] not in self.server.commits:
            return self.answer(404, headers={"X-Error-Code": "RepoNotFound"})
        commits = self.server.commits[match[1]]
        commit = match[3] if api else match[2]
        commit = list(commits)[-1] if commit in (None, "main") else commit
        if commit not in commits:
            return self.answer(404, headers={"X-Error-Code": "RevisionNotFound"})
        files = commits[commit]
        if not api:
            return self.send_file(files.get(match[3]), commit)
        if api[2] == "tree":
            is_deep = parse_qs(address.query.lower()).get("recursive") == ["true"]
            inside = re.compile(f"{re.escape(api[4])}/?" + (".+" if is_deep else "[^/]+"))
            found = [entry for entry in entries(files) if inside.fullmatch(entry["path"])]
            return self.send_json(found) if found else self.send_file(None, commit)
        if api[2] == "paths-info":
            wanted = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())[
                "paths"
            ]
            return self.send_json([entry for entry in entries(files) if entry["path"] in wanted])
        siblings = [{"rfilename": name} for name in files]
        return self.send_json({"id": api[1], "sha": commit, "siblings": siblings})

    do_HEAD = do_POST = do_GET

    def send_file(self, content, commit):
        headers = {"X-Repo-Commit": commit}
        if content is None:
            return self.answer(404, headers=headers | {"X-Error-Code": "EntryNotFound"})
        headers["ETag"] = hashlib.sha1(content).hexdigest()
        if span := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")):
            return self.answer(206, content[int(span[1]) : int(span[2]) + 1], headers)
        return self.answer(200, content, headers)

    def send_json(self, value):
        self.answer(200, json.dumps(value).encode())

    def answer(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


def entries(files):
    folders = {name.rpartition("/")[0] for name in files} - {""}
    return [{"type": "directory", "path": name, "oid": "0"} for name in sorted(folders)] + [
        {
            "type": "file",
            "path": name,
            "size": len(content),
            "oid": hashlib.sha1(content).hexdigest(),
        }
        for name, content in files.items()
    ]
