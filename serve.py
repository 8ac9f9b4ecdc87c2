"""Serve models over HTTP, with a page. `python serve.py --help` lists the options."""

from __future__ import annotations

import os
import signal
import socket
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import tyro

import inference  # loads torch only when a part of it is used, so --help answers at once
from config import Engine, EnginePrecision, ServiceLimits, check_encoding, require
from utils.console import log, set_up_console
from utils.errors import DolmetschError, plain_errors

GRACE_SECONDS = 60  # for the requests in flight, after SIGTERM or Ctrl-C


@dataclass(frozen=True)
class Arguments:
    """Serve LibreTranslate's API and a page to translate in."""

    model: tyro.conf.UseAppendAction[tuple[str, ...]] = ()
    """A run's folder, its model/, or pretrained (the default). One for each pair of languages."""
    host: str = "127.0.0.1"
    """The address to listen on; 0.0.0.0 lets other machines in."""
    port: int = 5000
    """0 takes any free one."""
    api_key: str | None = None
    """The key that requests must give. By default $DOLMETSCH_API_KEY, or none."""
    glossary: Path | None = None
    """A TSV or CSV file of terms, each with the translation that it must get."""
    encoding: str = "utf-8"
    """The glossary's encoding."""
    beam_size: int | None = None
    """By default each model's."""
    engine: Engine = "auto"
    """What runs a model. auto is ctranslate2 for a Transformer on a CPU, and torch otherwise."""
    precision: EnginePrecision = "auto"
    """auto is int8 with ctranslate2, and fp32 with torch."""
    device: str = "auto"
    """auto (CUDA if there is one, else the CPU), cpu, cuda, cuda:N or mps."""
    limits: Annotated[ServiceLimits, tyro.conf.arg(name="")] = field(default_factory=ServiceLimits)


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


def open_translator(name: str, arguments: Arguments) -> inference.Translator:
    translator = inference.Translator(
        name,
        device=arguments.device,
        engine=arguments.engine,
        beam_size=arguments.beam_size,
        precision=arguments.precision,
        glossary=arguments.glossary,
        glossary_encoding=arguments.encoding,
    )
    translator.translate("a")  # loads its tokenizer, which a request should not wait for
    log.info(f"Serving {translator.describe()}")
    return translator


def serve(arguments: Arguments) -> None:
    import uvicorn

    from inference.service.app import create_app

    check_encoding(arguments.encoding)
    api_key = (
        os.environ.get("DOLMETSCH_API_KEY") if arguments.api_key is None else arguments.api_key
    )
    require(api_key != "", "The API key is empty; give one, or leave it out to let anyone in.")
    require(
        not (arguments.glossary and arguments.model[1:]),
        "A glossary is for one pair of languages; give one --model.",
    )
    translators = [open_translator(name, arguments) for name in arguments.model or ["pretrained"]]
    app = create_app(translators, arguments.limits, api_key)
    # There is no access log, since an address may hold a user's text or key.
    server = uvicorn.Server(
        uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=GRACE_SECONDS)
    )
    for number in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises them again when it has ended
        signal.signal(number, server.handle_exit)
    with listen(arguments.host, arguments.port) as listener:
        host = f"[{arguments.host}]" if ":" in arguments.host else arguments.host
        log.info(
            f"The page is at http://{host}:{listener.getsockname()[1]}/ and the API's at /docs."
        )
        server.run([listener])


def main() -> None:
    set_up_console()
    with plain_errors():
        serve(tyro.cli(Arguments))


if __name__ == "__main__":
    main()
