"""The service on a free port of the loopback interface."""

import threading
from contextlib import contextmanager

import requests
import uvicorn
from helpers import FIXTURES, with_text

from inference import Translator, load_model
from inference.service.app import create_app
from inference.service.limits import ServiceLimits
from serve import listen

ASK = {"q": "Ein Hund rennt.", "source": "de", "target": "en"}
TINY = FIXTURES / "format-1" / "transformer"


@contextmanager
def serving(*translators, api_key=None, origins=(), hosts=(), port=0, **limits):
    """Run the service in a thread, and give its address."""
    app = create_app(translators, ServiceLimits(**limits), api_key, origins, hosts)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with listen("127.0.0.1", port) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def post(url, headers=None, **fields):
    return requests.post(f"{url}/translate", json=ASK | fields, headers=headers, timeout=60)


def tiny_translator(src_lang, tgt_lang):
    """Return a tiny model that claims these languages."""
    model = load_model(TINY)
    return Translator(with_text(model, src_lang=src_lang, tgt_lang=tgt_lang))
