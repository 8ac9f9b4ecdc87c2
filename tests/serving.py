"""The service on a free port of the loopback interface."""

import threading
from contextlib import contextmanager

import uvicorn

from config import ServiceLimits
from inference.service.app import create_app
from serve import listen


@contextmanager
def serving(*translators, api_key=None, **limits):
    """Gives its address."""
    app = create_app(translators, ServiceLimits(**limits), api_key)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with listen("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
