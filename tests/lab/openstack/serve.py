"""Usage: serve.py MODULE PORT. Serves a WSGI application on loopback at PORT, and with TLS on PORT + 10000."""

import importlib
import socketserver
import ssl
import sys
import threading
from wsgiref.simple_server import WSGIServer, make_server

import sqlalchemy.exc
from oslo_db import exception
from oslo_db.sqlalchemy import exc_filters


@exc_filters.filters("sqlite", sqlalchemy.exc.OperationalError, r".*database is locked")
def raise_deadlock(error, *_):
    """Report a locked SQLite database as a deadlock, which the services retry."""
    raise exception.DBDeadlock(error)


class ThreadingWsgiServer(socketserver.ThreadingMixIn, WSGIServer):
    daemon_threads = True


# Remove the arguments, because the services parse sys.argv too.
module = sys.argv.pop(1)
port = int(sys.argv.pop(1))
application = importlib.import_module(module).application
threading.Thread(target=make_server("127.0.0.1", port, application, ThreadingWsgiServer).serve_forever).start()

public_server = make_server("", port + 10000, application, ThreadingWsgiServer)
public_server.base_environ["HTTPS"] = "on"
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("/var/cloud/tls.pem")
public_server.socket = context.wrap_socket(public_server.socket, server_side=True, do_handshake_on_connect=False)
public_server.serve_forever()
