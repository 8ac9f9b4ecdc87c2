"""Serve models over HTTP, with a page. `python serve.py --help` lists the options."""

from __future__ import annotations

import os
import signal
import socket
from dataclasses import dataclass

import inference  # loads torch only when a part of it is used, so --help answers at once
from config import option, require
from data.text import check_encoding
from inference.options import TranslatorFlags
from inference.service.limits import ServiceLimits
from utils.console import log
from utils.errors import DolmetschError, plain_errors
from utils.flags import parse_arguments
from utils.process import count_cores, set_up_command

GRACE_SECONDS = 60  # for the requests in flight, after SIGTERM or Ctrl-C


@dataclass(frozen=True)
class Arguments(ServiceLimits, TranslatorFlags):
    """Serve LibreTranslate's API and a page to translate in."""

    model: tuple[str, ...] = option((), metavar="MODEL")
    """A run's or a model's folder, pretrained (the default), or hf:OWNER/NAME; or several."""
    host: str = "127.0.0.1"
    """The address to listen on; 0.0.0.0 lets other machines in."""
    port: int = 5000
    """The port to listen on. 0 takes any free one."""
    api_key: str | None = None
    """The key that requests must give. By default $DOLMETSCH_API_KEY, or none."""
    allow_origin: tuple[str, ...] = option((), metavar="ORIGIN")
    """Other web pages that may call the API, or a proxy's public address, as in
    https://example.org. * allows all. By default only the server's own page may."""


def listen(host: str, port: int) -> socket.socket:
    require(0 <= port < 2**16, f"--port cannot be {port}; it must be from 0 to 65535.")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = f"Cannot listen on {host}, port {port}: {error.strerror}."
        raise DolmetschError(f"{cause} Choose another --port or --host.") from None
    # An answer's body must not wait until its header is acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def open_translators(arguments: Arguments) -> list[inference.Translator]:
    from inference.translator import attach
    from utils.language_id import identifier

    names = arguments.model or ["pretrained"]
    translators = [inference.Translator(name, **arguments.translator_options()) for name in names]
    attach(translators, arguments.glossary, arguments.memory, arguments.encoding)
    if any(translator.engine.name == "torch" for translator in translators):
        import torch

        # Two batches run at once, and torch is very slow with more threads than cores.
        torch.set_num_threads(max(min(torch.get_num_threads(), count_cores() // 2), 1))
    identifier()  # this and a first translation load what a request should not wait for
    for translator in translators:
        translator.translate_n_best(["a b c"], 1)
        log.info(f"Serving {translator.describe()}")
    return translators


def serve(arguments: Arguments) -> None:
    import uvicorn

    from inference.service.access import is_loopback, normalize_origin
    from inference.service.app import create_app

    check_encoding(arguments.encoding)
    key = os.environ.get("DOLMETSCH_API_KEY") if arguments.api_key is None else arguments.api_key
    require(key != "", "The API key is empty; give one, or leave it out to let anyone in.")
    origins = list(map(normalize_origin, arguments.allow_origin))
    translators = open_translators(arguments)
    with listen(arguments.host, arguments.port) as listener:
        address, port, *_ = listener.getsockname()
        hosts = [arguments.host.lower()] if is_loopback(address) else None
        app = create_app(translators, arguments, key, origins, hosts)
        # There is no access log, since an address may contain a user's text or key.
        config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=GRACE_SECONDS)
        server = uvicorn.Server(config)
        for number in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises them again when it ends
            signal.signal(number, server.handle_exit)
        host = f"[{arguments.host}]" if ":" in arguments.host else arguments.host
        log.info(f"The page is at http://{host}:{port}/ and the API's at /docs.")
        server.run([listener])


def main() -> None:
    set_up_command()
    with plain_errors():
        serve(parse_arguments(Arguments))


if __name__ == "__main__":
    main()
