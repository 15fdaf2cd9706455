"""An identity provider's JWK Set, on loopback."""

import http.server
import json
import threading


class KeyServer(http.server.ThreadingHTTPServer):
    """Answers with `status` and `keys`, once `answering` is set. Use it in a `with` block.

    A list of keys is sent as a JWK Set, and a dict as it is.
    """

    def __init__(self, keys):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/jwks.json"
        self.keys, self.status, self.fetches = keys, 200, 0
        self.answering = threading.Event()
        self.answering.set()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.answering.set()
        self.shutdown()
        self.server_close()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.fetches += 1
        self.server.answering.wait()
        self.send_response(self.server.status)
        self.end_headers()
        keys = self.server.keys
        self.wfile.write(json.dumps(keys if isinstance(keys, dict) else {"keys": keys}).encode())

    def log_message(self, *_):
        pass
