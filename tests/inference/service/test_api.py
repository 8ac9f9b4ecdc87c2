"""serve.py's API, as LibreTranslate's clients use it."""

import json
import re
import signal
import socket
import subprocess
import sys
from urllib.parse import urlencode

import pytest
import requests
from helpers import ROOT
from libretranslatepy import LibreTranslateAPI
from serving import ASK, TINY, post, serving, tiny_translator

import serve
from inference import Translator
from inference.service import protocol
from inference.service.access import normalize_origin
from inference.service.languages import routes_of
from inference.translator import attach

ENGLISH = "The children are playing in the garden behind our house."
FRENCH = "Les enfants jouent dans le jardin derrière notre maison."
GERMAN = "Die Kinder spielen im Garten hinter unserem Haus."


@pytest.fixture(scope="module")
def bundled():
    return Translator("pretrained", device="cpu")


@pytest.fixture(scope="module")
def url(bundled):
    with serving(bundled, max_characters=200, max_request_characters=500, max_texts=30) as address:
        yield address


def test_libretranslates_python_client(url, bundled):
    client = LibreTranslateAPI(url)
    for source in ("de", "auto", "de-DE", "DE_at"):
        assert client.translate(GERMAN, source, "en-US") == bundled.translate(GERMAN)
    assert client.languages() == [
        {"code": "de", "name": "German", "targets": ["en"]},
        {"code": "en", "name": "English", "targets": ["de"]},
    ]


@pytest.mark.parametrize("source", ["de", "auto"])
def test_mastodons_request(source, url, bundled):
    """A post, its warning and its poll are one list of HTML texts. The key is null."""
    mention = '<span class="h-card" translate="no"><a href="/@hund">@<span>hund</span></a></span>'
    texts = [f"<p>{mention}</p><p>Ein <b>Hund</b> rennt.<br />{GERMAN}</p>", "", "Eine Frau lacht."]
    answer = post(url, q=texts, source=source, format="html", api_key=None).json()
    first, second, poll = bundled.translate(["Ein Hund rennt.", GERMAN, texts[2]])
    status, *others = answer["translatedText"]
    assert re.sub("</?b>", "", status) == f"<p>{mention}</p><p>{first}<br />{second}</p>"
    assert re.search(r"<b>\w+</b>", status) and others == ["", poll]
    if source == "auto":
        assert [each["language"] for each in answer["detectedLanguage"]] == ["de"] * 3


def test_discourses_requests(url, bundled):
    """It detects a post's language, and then sends its HTML. Both are forms with an empty key."""

    def send(path, **fields):
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        body = urlencode(fields | {"api_key": ""})
        return requests.post(url + path, body, headers=headers, timeout=60).json()

    detected = [send("/detect", q=text)[0]["language"] for text in (GERMAN, ENGLISH, FRENCH)]
    assert detected == ["de", "en", "fr"]
    html = "<p>{}</p>\n<pre><code>Hund &lt; 3</code></pre>"
    answer = send("/translate", q=html.format(GERMAN), source="de", target="en", format="html")
    assert answer["translatedText"] == html.format(bundled.translate(GERMAN))


def test_weblates_batch_is_limited_text_by_text(url, bundled):
    texts = [f"{number} Hunde rennen." for number in range(2, 22)]
    assert sum(map(len, texts)) > 200
    assert post(url, q=texts, api_key="").json()["translatedText"] == bundled.translate(texts)


@pytest.mark.parametrize("way", ["json", "data", "params", "files", "curl"])
@pytest.mark.parametrize("texts", [["Zwei junge Männer."], ["Ein Hund.", "", "Eine Frau lacht."]])
def test_one_q_or_several_in_any_encoding(way, texts, url, bundled):
    pairs = [*(("q", text) for text in texts), ("source", "de"), ("target", "en")]
    sent = {
        "json": {"json": dict(pairs) | {"q": texts if texts[1:] else texts[0]}},
        "files": {"files": [(name, (None, value)) for name, value in pairs]},
        "curl": {"data": "&".join(map("=".join, pairs)).encode()},
    }.get(way, {way: pairs})
    answer = requests.post(f"{url}/translate", **sent, timeout=60).json()
    assert answer["translatedText"] == bundled.translate(texts if texts[1:] else texts[0])


def test_the_answer_has_the_translators_details(url, bundled):
    text = "Ein Hund rennt.\r\n\n- 17 Zorblix\n"
    answer = post(url, q=[text, ""], alternatives=2, alignments=True).json()
    best, *others = bundled.inspect([text], 3)[0]
    assert answer["translatedText"] == [best.text, ""]
    assert answer["alternatives"] == [[each.text for each in others], []]
    assert answer["confidence"][0] == pytest.approx(best.translation.confidence, abs=0.01)
    assert answer["warnings"][0] == list(best.translation.warnings)
    assert answer["doubtful"] == [best.translation.doubtful, False]
    links = list(map(list, best.alignment))
    assert list(answer["alignments"][0].values()) == [best.source_words, best.words, links]
    protocol.Answers.model_validate(answer)


@pytest.mark.parametrize("format", ["text", "html"])
def test_a_doubtful_answer_has_its_reasons(format, url):
    answer = post(url, q=[ASK["q"], FRENCH], format=format).json()
    assert answer["doubtful"] == list(map(bool, answer["warnings"])) == [False, True]


def test_html_with_a_huge_reference_or_another_language(bundled):
    html = f"<p>{GERMAN}</p><p>&#{'9' * 5000};</p><p lang=fr>Salut</p>"
    with serving(bundled) as url:
        answer = post(url, q=html, format="html", source="auto").json()
    assert bundled.translate(GERMAN) in answer["translatedText"]
    assert "another language" in answer["warnings"][-1]


def test_any_code_of_a_models_languages_will_do():
    translator = tiny_translator("deu_Latn", "rus_Cyrl")
    with serving(translator) as url:
        for source in ("de", "auto"):
            html = f'<p lang="de">{GERMAN}</p>'
            answer = post(url, q=html, source=source, target="ru", format="html").json()
            assert answer["translatedText"] == f'<p lang="ru">{translator.translate(GERMAN)}</p>'


def test_each_sentence_has_its_place_alternatives_and_words(url):
    sources = ["Ein Hu\u00adnd 😀 rennt.", "Eine Frau lacht."]
    text = f"- {' '.join(sources)}\n"
    answer = post(url, q=text, alternatives=2, sentences=True).json()
    assert [text[slice(*each["source"])] for each in answer["sentences"]] == sources
    for sentence in answer["sentences"]:
        best, *others = sentence["translations"]
        assert answer["translatedText"][slice(*sentence["target"])] == best["text"] and others
    for each in answer["sentences"][1]["translations"]:
        assert [sources[1][a:b] for a, b in each["sourceWords"]] == ["Eine", "Frau", "lacht", "."]


@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        ({"q": ""}, 400, "missing q"),
        ({"target": None}, 400, "missing target"),
        ({"q": ["a", 1]}, 400, "list of strings"),
        ({"q": {"a": "b"}}, 400, "list of strings"),
        ({"q": "\ud800"}, 400, "surrogate"),
        ({"source": "fr"}, 400, "there is de to en"),
        ({"source": "\ud800"}, 400, "not supported"),
        ({"source": "auto", "target": "fr"}, 400, "not supported"),
        ({"source": "auto", "q": FRENCH}, 400, "French"),
        ({"format": "pdf"}, 400, "'text' or 'html'"),
        ({"format": "html", "sentences": True}, 400, "format text"),
        ({"alternatives": "many"}, 400, "alternatives"),
        ({"alternatives": 11}, 400, "10"),
        ({"q": ["a", "a" * 201]}, 413, "201 characters; the limit is 200"),
        ({"q": ["a" * 200] * 3}, 413, "600 characters; the limit is 500"),
        ({"q": ["a"] * 31}, 413, "31 texts; the limit is 30"),
        ({"q": ["xq " * 50] * 3, "alternatives": 10}, 413, "work"),
        ({"other": "a" * 20_000}, 413, "bytes"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_refusal_has_libretranslates_shape(fields, status, cause, url):
    answer = post(url, **fields)
    assert answer.status_code == status and cause in answer.json()["error"]


@pytest.mark.parametrize(
    "body",
    [
        b"{",
        b"[]",
        b'{"q": "\xe4"}',
        b"[" * 5000,
        b'{"target": "fr", ' + json.dumps(ASK)[1:].encode(),
    ],
    ids=range(5),
)
def test_broken_or_ambiguous_json_is_refused(body, url):
    headers = {"Content-Type": "application/json"}
    answer = requests.post(f"{url}/translate", body, headers=headers, timeout=60)
    assert (answer.status_code, list(answer.json())) == (400, ["error"])


def test_the_other_routes(url):
    def get(path):
        return requests.get(url + path, timeout=60)

    assert get("/health").json() == {"status": "ok"}
    assert "swagger" in get("/docs").text and "https://" not in get("/docs").text
    assert get("/absent").json() == {"error": "Not Found"}
    assert requests.post(f"{url}/translate_file", timeout=60).status_code == 400
    schema = get("/openapi.json").json()
    route = schema["paths"]["/translate"]["post"]
    assert "requestBody" in route and {"400", "403", "413", "429"} < set(route["responses"])
    assert "schemas/Answer" in str(route["responses"]["200"])
    assert set(post(url).json()) == set(schema["components"]["schemas"]["Answer"]["required"])


def test_a_key_is_required_if_there_is_one(bundled):
    with serving(bundled, api_key="schlüssel") as url:
        answers = [post(url, api_key=key) for key in (None, "x", "\ud800", "schlüssel")]
    assert [answer.status_code for answer in answers] == [403, 403, 403, 200]
    assert "needs an API key" in answers[0].text and "Invalid" in answers[1].text


def test_another_origin_or_host_is_refused_before_any_work(url, bundled, monkeypatch):
    own = [{"Origin": url}, {"Host": "localhost:1"}, {"Host": "[::1]:1"}]
    behind_proxy = {"Origin": "https://a.example", "Sec-Fetch-Site": "same-origin"}
    assert [post(url, headers).status_code for headers in [*own, behind_proxy]] == [200] * 4
    monkeypatch.setattr(bundled, "prepare", None)  # any work would end in a 500
    for headers in (
        {"Origin": "https://a.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Host": "localhost.a.example"},
        {"Host": "a.example", "Origin": "http://a.example", "Sec-Fetch-Site": "same-origin"},
    ):
        answer = post(url, headers)
        assert answer.status_code == 403 and "--allow-origin" in answer.json()["error"]
        assert "Access-Control-Allow-Origin" not in answer.headers


def test_an_allowed_origin_may_call_and_be_the_host(bundled, refusal):
    origin = "https://a.example"
    with serving(bundled, origins=[normalize_origin("https://A.example:443/")]) as url:
        asking = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        preflight = requests.options(f"{url}/translate", headers=asking, timeout=60)
        for answer in (preflight, post(url, {"Origin": origin, "Host": "a.example"})):
            assert answer.ok and answer.headers["Access-Control-Allow-Origin"] == origin
        assert post(url, {"Origin": "https://b.example"}).status_code == 403
    with serving(bundled, origins=["*"]) as url:
        assert post(url, {"Origin": origin}).headers["Access-Control-Allow-Origin"] == "*"
    with serving(bundled, hosts=None) as url:
        assert post(url, {"Host": "translator:5000"}).ok
    assert "scheme" in refusal(
        serve, "--allow-origin", origin, "--allow-origin", origin, "a.example"
    )


def test_each_direction_has_its_model_and_its_memory(bundled, refusal, tmp_path):
    french, german = tiny_translator("fr", "en"), tiny_translator("de", "en")
    (tmp_path / "memory.tsv").write_text("fr\ten\nSalut\tApproved\n")
    attach([french, german], memory=tmp_path / "memory.tsv")
    with serving(french, german) as url:
        salut = [post(url, q="Salut", source=code).json() for code in ("fr", "de")]
        assert [each["translatedText"] == "Approved" for each in salut] == [True, False]
        for text, code in ((FRENCH, "fr"), (GERMAN, "de"), (ENGLISH, "en")):
            answer = post(url, source="auto", q=text).json()
            assert answer["detectedLanguage"]["language"] == code
        assert answer["translatedText"] == ENGLISH  # it is in the target language already
    assert "Two models" in refusal(serve, "--model", "pretrained", "--model", TINY, "--port", 0)
    assert "twice" in refusal(serve, "--memory", "a.tsv", "--memory", "b.tsv")


def test_a_models_first_direction_goes_before_anothers_second(bundled):
    own = tiny_translator("en", "de")
    assert routes_of([bundled]) == [("de", "en", bundled), ("en", "de", bundled)]
    assert routes_of([bundled, own]) == [("de", "en", bundled), ("en", "de", own)]


def test_a_stalled_body_is_timed_out(bundled):
    with serving(bundled, body_seconds=0.05) as url:
        port = int(url.rpartition(":")[2])
        with socket.create_connection(("127.0.0.1", port), timeout=60) as client:
            client.sendall(
                b"POST /detect HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\nq"
            )
            assert client.makefile("rb").read().startswith(b"HTTP/1.1 408")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM")
def test_it_starts_alone_on_loopback_and_sigterm_finishes_a_request(tmp_path, refusal):
    (tmp_path / "memory.tsv").write_text(f"{ASK['q']}\tApproved.\n")
    flags = "--port", "0", "--device", "cpu", "--memory", "memory.tsv"
    command = sys.executable, ROOT / "serve.py", *flags
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as server:
        try:
            found = (re.search(r"http://127\.0\.0\.1:(\d+)", line) for line in server.stderr)
            address, body = next(filter(None, found)), json.dumps(ASK)
            assert "another --port" in refusal(serve, "--port", address[1])
            assert post(address[0], {"Host": "a.example"}).status_code == 403
            with socket.create_connection(("127.0.0.1", int(address[1])), timeout=60) as client:
                head = "POST /translate HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n"
                head += f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
                client.sendall(head.encode())
                assert b"100 Continue" in client.recv(1000)  # so the request is in flight
                server.send_signal(signal.SIGTERM)
                with pytest.raises(subprocess.TimeoutExpired):
                    server.wait(0.5)
                client.sendall(body.encode())
                assert b"Approved." in client.makefile("rb").read()
            assert (server.wait(60), server.stderr.read()) == (0, "")
        finally:
            server.kill()


@pytest.mark.parametrize(("german", "english"), [(1, 3), (3, 1)])
def test_a_batch_of_two_languages_gets_only_its_foreign_texts_translated(german, english):
    translator = Translator("pretrained", device="cpu")
    source, kept = "Ein Hund rennt über die Wiese.", "The dog is running and I like it a lot."
    with serving(translator) as url:
        answer = post(url, q=[source] * german + [kept] * english, source="AUTO").json()
    assert answer["translatedText"] == [translator.translate(source)] * german + [kept] * english
