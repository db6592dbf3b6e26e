"""Ports: claiming the one that a user asked for, and finding free ones for the embedded servers."""

import errno
import secrets
import socket

from alyxlite.environment import SetupError

# Below the range given to outgoing connections, one of which could take a restarting server's port.
PRIVATE_PORTS = range(20_000, 32_000)


def claim(host: str, port: int, option: str = "--port") -> socket.socket:
    """A bound socket. It refuses connections until a server listens on it."""
    sock = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        sock.bind((host, port))
    except (OSError, TypeError) as error:
        sock.close()
        if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
            raise SetupError(
                f"Port {port} is already in use on {host}. Stop what uses it, or pick another with {option}."
            ) from None
        raise SetupError(
            f"Cannot listen on {host}, port {port}: {error}. Check --host and {option}."
        ) from None
    return sock


def is_free(port: int) -> bool:
    try:
        claim("127.0.0.1", port).close()
    except SetupError:
        return False
    return True


def unused() -> int:
    while not is_free(port := secrets.choice(PRIVATE_PORTS)):
        pass
    return port
