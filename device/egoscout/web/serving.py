"""Running the page's server beside the caller's own work."""

import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import uvicorn

from egoscout.web.address import Address
from egoscout.web.app import make_app
from egoscout.web.endpoints import OpenMemory
from egoscout.web.questions import Questions
from egoscout.web.seeker import Seeker


@contextmanager
def serving(
    open_memory: OpenMemory, listener: socket.socket, address: Address, certificate: Path | None = None
) -> Iterator[Questions]:
    """Serves in a thread until the block ends. `certificate` is a PEM file that holds its private key too."""
    # Requests carry the key and the owner's words, and a browser that drops a video is no news.
    logging.getLogger("uvicorn").setLevel(logging.ERROR)
    with closing(Questions(open_memory)) as questions, closing(Seeker(open_memory, questions.is_busy)) as seeker:
        config = uvicorn.Config(
            make_app(open_memory, questions, seeker, address), lifespan="off", ws="none", log_config=None,
            access_log=False, proxy_headers=False, server_header=False, ssl_certfile=certificate,
        )  # fmt: skip
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), name="page", daemon=True)
        thread.start()
        questions.warm_up()
        try:
            yield questions
        finally:
            # A paused video holds its connection for ever.
            for connection in list(server.server_state.connections):
                connection.loop.call_soon_threadsafe(connection.transport.abort)
            server.should_exit = True
            thread.join(2)
