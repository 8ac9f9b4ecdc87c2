"""Serve models over HTTP, with a page. `python serve.py --help` lists the options."""

from __future__ import annotations

import os
import signal
import socket
from dataclasses import dataclass
from pathlib import Path

import inference  # loads torch only when a part of it is used, so --help answers at once
from config import Engine, EnginePrecision, option, require
from data.text import check_encoding
from inference.service.limits import ServiceLimits
from utils.console import log
from utils.cores import count_cores
from utils.errors import DolmetschError, plain_errors
from utils.flags import parse_arguments
from utils.process import set_up_command

GRACE_SECONDS = 60  # for the requests in flight, after SIGTERM or Ctrl-C


@dataclass(frozen=True)
class Arguments(ServiceLimits):
    """Serve LibreTranslate's API and a page to translate in."""

    model: tuple[str, ...] = option((), metavar="MODEL")
    """A run's or a model's folder, pretrained (the default), or hf:OWNER/NAME; or several."""
    src_lang: str | None = None
    """With --tgt-lang, the direction of a model that does not name one, such as NLLB."""
    tgt_lang: str | None = None
    """The language that such a model translates into."""
    host: str = "127.0.0.1"
    """The address to listen on; 0.0.0.0 lets other machines in."""
    port: int = 5000
    """The port to listen on. 0 takes any free one."""
    api_key: str | None = None
    """The key that requests must give. By default $DOLMETSCH_API_KEY, or none."""
    allow_origin: tuple[str, ...] = option((), metavar="ORIGIN")
    """Other web pages that may call the API, or a proxy's public address, as in
    https://example.org. * allows all. By default only the server's own page may."""
    glossary: Path | None = None
    """A TSV or CSV file of terms, each with the translation that it must get."""
    memory: Path | None = None
    """A corpus file of approved translations, which are used where the source matches exactly."""
    encoding: str = "utf-8"
    """The encoding of the glossary and the memory."""
    beam_size: int | None = None
    """The beam size. The default is the one stored with each model."""
    engine: Engine = "auto"
    """What runs a model. auto is ctranslate2 for a Transformer on a CPU, and torch otherwise."""
    precision: EnginePrecision = "auto"
    """auto is int8 on a CPU, unless --engine torch is given."""
    device: str = "auto"
    """auto (CUDA for a large model if there is one, else the CPU), cpu, cuda, cuda:N or mps."""


def listen(host: str, port: int) -> socket.socket:
    require(0 <= port < 2**16, f"--port cannot be {port}; it must be from 0 to 65535.")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise DolmetschError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. "
            "Choose another --port or --host."
        ) from None
    # An answer's body must not wait until its header is acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def open_translators(arguments: Arguments) -> list[inference.Translator]:
    from inference.translator import attach
    from utils.language_id import identifier

    translators = [
        inference.Translator(
            name,
            src_lang=arguments.src_lang,
            tgt_lang=arguments.tgt_lang,
            device=arguments.device,
            engine=arguments.engine,
            beam_size=arguments.beam_size,
            precision=arguments.precision,
        )
        for name in arguments.model or ["pretrained"]
    ]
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
    api_key = (
        os.environ.get("DOLMETSCH_API_KEY") if arguments.api_key is None else arguments.api_key
    )
    require(api_key != "", "The API key is empty; give one, or leave it out to let anyone in.")
    origins = list(map(normalize_origin, arguments.allow_origin))
    translators = open_translators(arguments)
    with listen(arguments.host, arguments.port) as listener:
        address, port, *_ = listener.getsockname()
        hosts = [arguments.host.lower()] if is_loopback(address) else None
        app = create_app(translators, arguments, api_key, origins, hosts)
        # There is no access log, since an address may hold a user's text or key.
        server = uvicorn.Server(
            uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=GRACE_SECONDS)
        )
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
