"""The gateway as a running program."""

import ipaddress
import socket

import uvicorn

from gateway import logs
from gateway.app import create_app
from gateway.settings import Settings
from gateway.worker import Analyzer
from hilum_core.errors import HilumError

_SHUTDOWN_GRACE_S = 10


def run(settings: Settings, *, host: str, port: int, pipeline: Analyzer | None = None) -> None:
    """Serve until a signal says to stop."""
    logs.configure()
    with _listen(host, port, loopback_only=not settings.server.require_keys) as listener:
        app = create_app(settings, pipeline)
        if settings.server.require_keys and (key := app.state.desk.keys.create_first_admin()):
            print(f"Admin key, shown only this once: {key}")
        address = f"[{host}]" if ":" in host else host
        print(f"Hilum is serving on http://{address}:{listener.getsockname()[1]}", flush=True)
        config = uvicorn.Config(
            app,
            http="httptools",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=_SHUTDOWN_GRACE_S,
        )
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int, *, loopback_only: bool) -> socket.socket:
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(
            host, port, type=socket.SOCK_STREAM
        )[0]
        if loopback_only and not ipaddress.ip_address(address[0]).is_loopback:
            raise HilumError(
                f"Without keys, anyone who reaches {host} could read every study. "
                "Use 127.0.0.1, or unset HILUM_SERVER__REQUIRE_KEYS.",
                code="keys_required",
            )
        listener = socket.create_server(address, family=family)
        # asyncio turns Nagle's 40 ms delay off only on sockets that name their protocol.
        return socket.socket(family, kind, protocol, listener.detach())
    except OSError as error:
        raise HilumError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Change --host or --port.",
            code="cannot_listen",
        ) from error
