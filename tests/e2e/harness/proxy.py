"""A TCP proxy on loopback that breaks connections on request."""

import collections
import contextlib
import re
import socket
import threading
import time

from .support import free_port

COMMIT = rb"(?i)(?<![a-z_])commit[\0;]"
PARSE = re.compile(rb"(?s)P....(weir_\d+)\0([^\0]+)\0")
BIND = re.compile(rb"(?s)B....\0(weir_\d+)\0")


def hang_up(*ends):
    for end in ends:
        with contextlib.suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)


class Trap:
    """Waits for a request that matches `pattern`, on a connection that has earlier sent `after`."""

    def __init__(self, pattern, after):
        self.pattern, self.after = re.compile(pattern), after and re.compile(after)
        self.armed = set()
        self.sprung = threading.Event()

    def catches(self, link, data):
        if self.after and (earlier := self.after.search(data)) and link not in self.armed:
            self.armed.add(link)
            data = data[earlier.end() :]
        return (not self.after or link in self.armed) and self.pattern.search(data)


class Link:
    def __init__(self, client, server):
        self.client, self.server = client, server
        self.trap = None  # set once its replies are to be lost
        self.turns = None  # from forget() on: the start of each request that followed a reply
        self.has_reply = True
        self.prepared = {}

    def spell_out(self, request):
        """The request, with the SQL of each prepared statement where it runs."""
        self.prepared.update(PARSE.findall(request))
        return BIND.sub(lambda bind: self.prepared.get(bind[1], b"") + b"\0", PARSE.sub(b"", request))


class Proxy:
    """Listens on `port` and forwards to `target`, another loopback port, which a test may change.

    Replies are held back for `delay` seconds.
    """

    def __init__(self, target, delay=0):
        self.target, self.port, self.delay = target, free_port(), delay
        self._listener = socket.create_server(("127.0.0.1", self.port))
        self._lock = threading.Lock()
        self._links = set()  # under _lock, like _trap
        self._trap = None
        self._refusing = False
        self.bytes = 0  # forwarded, in both directions
        self._requests = collections.deque(maxlen=10000)
        self._flowing = threading.Event()
        self._flowing.set()
        threading.Thread(target=self._accept, daemon=True).start()

    def count(self, text):
        """How often the text is in the latest requests."""
        return sum(request.count(text) for request in list(self._requests))

    def forget(self):
        self._requests.clear()
        with self._lock:
            for link in self._links:
                link.turns = []

    def round_trips(self, text):
        """Since forget(), on the connections that have sent the text."""
        with self._lock:
            return sum(len(link.turns) for link in self._links if any(text in turn for turn in link.turns or []))

    def cut(self):
        """Closes the open connections. New ones work."""
        with self._lock:
            for link in self._links:
                hang_up(link.client, link.server)

    def refuse(self):
        """Closes the open connections, and each new one until restore()."""
        self._refusing = True
        self.cut()

    def freeze(self):
        """Holds all bytes, and all news of a close, until restore()."""
        self._flowing.clear()

    def restore(self):
        self._refusing = False
        self._flowing.set()

    def drop_reply(self, pattern, after=None):
        """Lets the next matching request through, and cuts its connection in place of the reply.

        Returns an Event that is set once that has happened.
        """
        with self._lock:
            self._trap = Trap(pattern, after)
            return self._trap.sprung

    def drop_commit_reply(self, after=rb"finish_batch"):
        """The same for a COMMIT: by default, that of a batch."""
        return self.drop_reply(COMMIT, after)

    def close(self):
        hang_up(self._listener)
        self._listener.close()
        self.refuse()
        self._flowing.set()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        with client, contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.target)) as server:
            link = Link(client, server)
            with self._lock:
                if self._refusing:
                    return
                self._links.add(link)
            replies = threading.Thread(target=self._pump, args=(link, server, client), daemon=True)
            replies.start()
            self._pump(link, client, server)
            replies.join()
            with self._lock:
                self._links.remove(link)

    def _pump(self, link, source, sink):
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                self._flowing.wait()
                self.bytes += len(data)
                starts_turn, link.has_reply = link.has_reply, source is link.server
                if source is link.client:
                    request = link.spell_out(data) if b"weir_" in data else data
                    if starts_turn and link.turns is not None:
                        link.turns.append(request[:4096])
                    self._requests.append(request[:4096])
                    self._watch(link, request)
                elif link.trap:
                    link.trap.sprung.set()
                    break
                elif self.delay:
                    time.sleep(self.delay)
                sink.sendall(data)
        self._flowing.wait()
        hang_up(source, sink)

    def _watch(self, link, request):
        with self._lock:
            if self._trap and self._trap.catches(link, request):
                link.trap, self._trap = self._trap, None
