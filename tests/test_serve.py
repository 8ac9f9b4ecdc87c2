"""serve.py's API, as LibreTranslate's clients use it."""

import asyncio
import json
import re
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace

import pytest
import requests
from helpers import FIXTURES, ROOT
from libretranslatepy import LibreTranslateAPI
from serving import serving

import serve
from data.masking.lexicon import Lexicon
from inference import Translator, load_model
from inference.service.batcher import Batcher

ASK = {"q": "Ein Hund rennt.", "source": "de", "target": "en"}
TINY = FIXTURES / "format-1" / "transformer"


@pytest.fixture(scope="module")
def bundled():
    return Translator("pretrained", device="cpu")


@pytest.fixture(scope="module")
def url(bundled):
    with serving(bundled, max_characters=100, max_texts=3) as address:
        yield address


def post(url, **fields):
    return requests.post(f"{url}/translate", json=ASK | fields, timeout=60)


def test_libretranslates_client_works_unchanged(url):
    client = LibreTranslateAPI(url)
    for source in ("de", "auto", "de-DE", "DE_at"):
        assert client.translate("Zwei junge Männer.", source, "en-US") == "Two young men."
    assert client.detect("Ein Hund rennt.") == [{"confidence": 100, "language": "de"}]
    assert client.languages() == [
        {"code": "de", "name": "German", "targets": ["en"]},
        {"code": "en", "name": "English", "targets": []},
    ]


@pytest.mark.parametrize("way", ["json", "data", "params", "files", "curl"])
def test_a_request_in_any_encoding(way, url):
    fields = ASK | {"q": "Zwei junge Männer.", "format": "text"}
    sent = {
        "files": {"files": {name: (None, value) for name, value in fields.items()}},
        "curl": {"data": "&".join(map("=".join, fields.items())).encode()},
    }.get(way, {way: fields})
    answer = requests.post(f"{url}/translate", **sent, timeout=60)
    assert answer.json() == {"translatedText": "Two young men."}


def test_a_list_gets_lists_and_lines_stay_lines(url):
    texts = ["Ein Hund rennt.\r\n\n17 <b>\n", ""]
    answer = post(url, q=texts, source="auto", alternatives=2, alignments=True).json()
    assert answer["translatedText"] == ["A dog is running.\r\n\n17 <b>\n", ""]
    assert [len(set(own)) for own in answer["alternatives"]] == [2, 0]
    assert [own["language"] for own in answer["detectedLanguage"]] == ["de", "de"]
    sources, words, links = answer["alignments"][0].values()
    assert {(sources[i], words[j]) for i, j in links} >= {("Hund", "dog"), ("17", "17")}


@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        ({"q": ""}, 400, "missing q"),
        ({"target": None}, 400, "missing target"),
        ({"q": ["a", 1]}, 400, "list of strings"),
        ({"q": "\ud800"}, 400, "surrogate"),
        ({"source": "fr"}, 400, "there is de to en"),
        ({"source": "\ud800"}, 400, "not supported"),
        ({"source": "auto", "target": "de"}, 400, "not supported"),
        ({"format": "html"}, 400, "only text"),
        ({"alternatives": "many"}, 400, "alternatives"),
        ({"alternatives": 11}, 400, "10"),
        ({"q": ["a" * 51] * 2}, 413, "102 characters; the limit is 100"),
        ({"q": ["a"] * 4}, 413, "4 texts; the limit is 3"),
        ({"other": "a" * 10_000}, 413, "bytes"),
    ],
)
def test_a_refusal_has_libretranslates_shape(fields, status, cause, url):
    answer = post(url, **fields)
    assert answer.status_code == status and cause in answer.json()["error"]


@pytest.mark.parametrize("body", [b"{", b"[]", b'{"q": "\xe4"}', b"[" * 5000])
def test_broken_json_is_refused(body, url):
    headers = {"Content-Type": "application/json"}
    answer = requests.post(f"{url}/translate", body, headers=headers, timeout=60)
    assert (answer.status_code, list(answer.json())) == (400, ["error"])


def test_the_other_routes(url):
    def get(path):
        return requests.get(url + path, headers={"Origin": "http://localhost"}, timeout=60)

    assert get("/health").json() == {"status": "ok"}
    assert get("/languages").headers["Access-Control-Allow-Origin"] == "*"
    assert "requestBody" in get("/openapi.json").json()["paths"]["/translate"]["post"]
    assert "swagger" in get("/docs").text and "https://" not in get("/docs").text
    assert get("/absent").json() == {"error": "Not Found"}
    assert requests.post(f"{url}/translate_file", timeout=60).status_code == 400


def test_a_key_is_required_if_there_is_one(bundled):
    with serving(bundled, api_key="schlüssel") as url:
        assert [post(url, api_key=key).status_code for key in (None, "x", "\ud800")] == [403] * 3
        assert LibreTranslateAPI(url, "schlüssel").translate(*ASK.values()) == "A dog is running."


def test_each_pair_of_languages_has_its_model(bundled, refusal):
    model = load_model(TINY)
    text = replace(model.text, src_lang="fr", lexicon=Lexicon(["le", "chien"]))
    french = Translator(replace(model, text=text))
    with serving(french, bundled) as url:
        assert post(url, source="auto").json()["translatedText"] == "A dog is running."
        answer = post(url, source="auto", q="le chien").json()
        assert answer["translatedText"] == french.translate("le chien")
        assert answer["detectedLanguage"] == {"confidence": 100, "language": "fr"}
    assert "Two models" in refusal(serve, "--model", "pretrained", "--model", TINY, "--port", 0)


def test_requests_that_wait_are_one_batch_and_a_failure_ends_only_its_own(monkeypatch):
    translator, batches = Translator(TINY, engine="torch"), []

    def work(lines, n_best):
        batches.append(lines)
        return [line * (2 // (n_best - 2)) for line in lines]

    async def main():
        batcher = Batcher(translator, 10)
        jobs = [(["a"], 2), (["b", "c"], 3), (["d"], 4), (["e"], 3)]
        answers = (batcher.translate(lines, n_best, False) for lines, n_best in jobs)
        return await asyncio.gather(*answers, return_exceptions=True)

    monkeypatch.setattr(translator, "translate_n_best", work)
    failure, *answers = asyncio.run(main())
    assert isinstance(failure, ZeroDivisionError) and answers == [["bb", "cc"], ["d"], ["ee"]]
    assert batches == [["a"], ["b", "c", "e"], ["d"]]


def test_a_full_queue_is_answered_with_429(monkeypatch):
    translator, go = Translator(TINY, engine="torch"), threading.Event()
    plain = translator.translate_n_best
    monkeypatch.setattr(translator, "translate_n_best", lambda *job: go.wait(60) and plain(*job))
    with serving(translator, max_queue=2) as url, ThreadPoolExecutor(4) as pool:
        answers = [pool.submit(post, url) for _ in range(4)]
        refused = next(as_completed(answers)).result()
        go.set()
        assert "Slow down" in refused.json()["error"]
        assert sorted(answer.result().status_code for answer in answers) == [200, 200, 200, 429]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM")
def test_it_starts_alone_on_loopback_and_sigterm_finishes_a_request(bundled, tmp_path, refusal):
    command = sys.executable, ROOT / "serve.py", "--port", "0", "--device", "cpu"
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as server:
        try:
            found = (re.search(r"http://127\.0\.0\.1:(\d+)", line) for line in server.stderr)
            port, body = int(next(filter(None, found))[1]), json.dumps(ASK)
            assert "another --port" in refusal(serve, "--port", port)
            with socket.create_connection(("127.0.0.1", port), timeout=60) as client:
                head = "POST /translate HTTP/1.1\r\nHost: a\r\nContent-Type: application/json\r\n"
                head += f"Content-Length: {len(body)}\r\nExpect: 100-continue\r\n\r\n"
                client.sendall(head.encode())
                assert b"100 Continue" in client.recv(1000)  # so the request is in flight
                server.send_signal(signal.SIGTERM)
                with pytest.raises(subprocess.TimeoutExpired):
                    server.wait(0.5)
                client.sendall(body.encode())
                assert b"A dog is running." in client.makefile("rb").read()
            assert (server.wait(60), server.stderr.read()) == (0, "")
        finally:
            server.kill()
