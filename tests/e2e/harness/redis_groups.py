"""Redis servers that fail over by themselves: a primary under sentinels, and a cluster. Both are contexts."""

import contextlib
from pathlib import Path

from .redis import Redis, RedisError
from .support import claim_port, eventually, free_port

HASH_SLOTS = 16384
WEIR_HASH_SLOTS = range(512, HASH_SLOTS, 1024)
QUICK_SYNC = ("--repl-diskless-sync-delay", 0)


def fields(pairs):
    return dict(zip(pairs[::2], pairs[1::2]))


def hosts(servers):
    return ",".join(f"127.0.0.1:{server.port}" for server in servers)


class Group(contextlib.ExitStack):
    def __init__(self, home, password=None):
        super().__init__()
        self.home, self.password = Path(home), password
        self.login = f":{password}@" if password else ""
        self.flags = (*QUICK_SYNC, "--masterauth", password or "")
        self.servers = []  # that hold data

    def run(self, server):
        server.start()
        self.callback(server.kill)
        return server

    def section(self, name):
        return f"[redis {name}]\nurl = {self.url}\n"


class Sentinel(Redis):
    def __init__(self, home, config, password=None):
        super().__init__(home, password=password)
        login = f"requirepass {password}\n" if password else ""
        (self.home / "conf").write_text(f"bind 127.0.0.1\nport {self.port}\ndir {self.home}\n{login}{config}")

    def command(self):
        return ["redis-server", self.home / "conf", "--sentinel"]


class Sentinels(Group):
    """They call the primary "main"."""

    def start(self, replicas=1, sentinels=1, sentinel_password=None, down_after_ms=1500):
        for n in range(1 + replicas):
            self.servers.append(self.run(Redis(self.home / f"server{n}", *self.flags, password=self.password)))
        for replica in self.servers[1:]:
            replica.follow(self.servers[0])
        config = f"sentinel monitor main 127.0.0.1 {self.servers[0].port} {sentinels // 2 + 1}\n"
        config += f"sentinel down-after-milliseconds main {down_after_ms}\nsentinel failover-timeout main 5000\n"
        config += f"sentinel auth-pass main {self.password}\n" if self.password else ""
        self.sentinels = [
            self.run(Sentinel(self.home / f"sentinel{n}", config, sentinel_password)) for n in range(sentinels)
        ]
        self.await_rest()
        return self

    @property
    def url(self):
        query = f"?sentinel_password={password}" if (password := self.sentinels[0].password) else ""
        return f"redis+sentinel://{self.login}{hosts(self.sentinels)}/main{query}"

    def ask(self, question):
        """Of the first sentinel that runs."""
        return next(each for each in self.sentinels if each.is_running).call("SENTINEL", question, "main")

    @property
    def primary(self):
        port = int(self.ask("GET-MASTER-ADDR-BY-NAME")[1])
        return next(server for server in self.servers if server.port == port)

    def await_rest(self):
        """Until the sentinels know each other, and every other server that runs as a replica in step."""

        def knows_all(sentinel):
            primary = fields(sentinel.call("SENTINEL", "MASTER", "main"))
            replicas = map(fields, sentinel.call("SENTINEL", "REPLICAS", "main"))
            in_step = [each for each in replicas if (each["flags"], each["master-link-status"]) == ("slave", "ok")]
            expected = "master", len(self.sentinels) - 1, sum(server.is_running for server in self.servers) - 1
            return (primary["flags"], int(primary["num-other-sentinels"]), len(in_step)) == expected

        eventually(lambda: all(knows_all(each) for each in self.sentinels if each.is_running), "sentinels rest", 60)

    def fail_over(self, kill):
        """Returns the old primary. Unless it is killed, it takes writes for some seconds more."""
        old = self.primary
        old.kill() if kill else self.ask("FAILOVER")
        eventually(lambda: self.primary is not old, "the sentinels fail over", 60)
        return old

    def rejoin(self, old):
        """Sooner than the sentinels would have it."""
        if not old.is_running:
            old.start()
        old.follow(self.primary)
        self.await_rest()


def free_cluster_port():
    """The cluster's bus listens 10,000 higher."""
    while (port := free_port()) >= 22000 or not claim_port(port + 10000):
        continue
    return port


class Cluster(Group):
    def start(self, primaries=3, replicas=0, node_timeout_ms=15000):
        """With that many replicas of each primary."""
        self.flags += ("--cluster-enabled", "yes", "--cluster-node-timeout", node_timeout_ms)
        self.flags += ("--cluster-allow-replica-migration", "no", "--repl-ping-replica-period", 1)
        for n in range(primaries * (1 + replicas)):
            node = Redis(self.home / f"node{n}", *self.flags, password=self.password, port=free_cluster_port())
            self.servers.append(self.run(node))
            node.id = node.call("CLUSTER", "MYID")
            node.call("CLUSTER", "SET-CONFIG-EPOCH", n + 1)
            if n < primaries:
                node.call("CLUSTER", "ADDSLOTS", *range(HASH_SLOTS * n // primaries, HASH_SLOTS * (n + 1) // primaries))
            for other in self.servers[:-1]:
                node.call("CLUSTER", "MEET", "127.0.0.1", other.port)
        for n, replica in enumerate(self.servers[primaries:]):
            primary = self.servers[n % primaries]
            eventually(lambda: primary.id in replica.call("CLUSTER", "NODES"), "the nodes meet")
            replica.call("CLUSTER", "REPLICATE", primary.id)
        self.await_rest()
        return self

    @property
    def url(self):
        """It names only the first node."""
        return f"redis+cluster://{self.login}{hosts(self.servers[:1])}"

    @property
    def running(self):
        return [node for node in self.servers if node.is_running]

    def await_rest(self):
        """Until the nodes that run agree on who has what, and each replica is in step."""

        def rests(node):
            return "cluster_state:ok" in node.call("CLUSTER", "INFO") and "link_status:down" not in node.call("INFO")

        def view(node):
            lines = sorted(map(str.split, node.call("CLUSTER", "NODES").splitlines()))
            return str([(words[0], words[3], words[8:]) for words in lines])

        def all_rest():
            with contextlib.suppress(RedisError):  # LOADING
                return all(map(rests, self.running)) and len(set(map(view, self.running))) == 1

        eventually(all_rest, "it rests", 60)

    def owner(self, hash_slot):
        ranges = self.running[0].call("CLUSTER", "SLOTS")
        port = next(primary[1] for first, last, primary, *_ in ranges if first <= hash_slot <= last)
        return next(node for node in self.servers if node.port == port)

    @property
    def primaries(self):
        return [node for node in self.running if node.call("ROLE")[0] == "master"]

    @contextlib.contextmanager
    def moving(self, hash_slot, target):
        """Moves it as redis-cli does. Inside the context, half of its keys have moved."""
        source = self.owner(hash_slot)
        login = ("AUTH", self.password) if self.password else ()

        def keys():
            return source.call("CLUSTER", "GETKEYSINSLOT", hash_slot, 10000)

        def migrate(some):
            for key in some:
                source.call("MIGRATE", "127.0.0.1", target.port, "", 0, 30000, *login, "KEYS", key)

        target.call("CLUSTER", "SETSLOT", hash_slot, "IMPORTING", source.id)
        source.call("CLUSTER", "SETSLOT", hash_slot, "MIGRATING", target.id)
        migrate(keys()[::2])
        yield
        while rest := keys():
            migrate(rest)
        for node in (target, source, *self.primaries):
            node.call("CLUSTER", "SETSLOT", hash_slot, "NODE", target.id)

    def move(self, hash_slot, target):
        if self.owner(hash_slot) is not target:
            with self.moving(hash_slot, target):
                pass

    def fail_over(self, hash_slot, kill):
        """Returns the old primary of the hash slot, which has one replica."""
        old = self.owner(hash_slot)
        [replica] = [node for node in self.running if node.call("ROLE")[:3] == ["slave", "127.0.0.1", old.port]]
        old.kill() if kill else replica.call("CLUSTER", "FAILOVER")
        eventually(lambda: self.owner(hash_slot) is replica, "the cluster fails over", 60)
        return old

    def rejoin(self, old):
        if not old.is_running:
            old.start()
        eventually(lambda: old.call("ROLE")[0] == "slave", "the old primary is a replica")
        self.await_rest()
