"""The real ASGI application under uvicorn, in the test's own process and on its database. No worker runs."""

import socket
import threading

import pytest
import uvicorn


@pytest.fixture
def server(transactional_db):
    """Its address."""
    config = uvicorn.Config("alyxlite.asgi:application", lifespan="off", ws="none", log_config=None)
    running = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as sock:
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=running.run, args=([sock],))
        thread.start()
        yield f"http://127.0.0.1:{sock.getsockname()[1]}"
        running.should_exit = True
        thread.join()
