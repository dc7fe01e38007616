"""The peers' NUTS on one model: a heat with one seed, then more seeds for those that might win."""

import pickle
import subprocess
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from benchmarks.datasets import SUITE
from benchmarks.measure import CHAINS, DRAWS, PATIENCE, Score, over_seeds, pin
from benchmarks.report import failures, figure
from benchmarks.settings import HERE, Settings


class Peer(NamedTuple):
    program: str
    warmups: tuple[int, ...]  # its own default first
    options: dict[str, str]


PEERS = {
    "numpyro": Peer("numpyro", (1000,), {}),
    "nutpie": Peer("nutpie", (400, 1000), {}),
    "nutpie_lowrank": Peer("nutpie", (800, 1000), {"adaptation": "low_rank"}),
    "stan": Peer("stan", (1000,), {}),
}

# The likely winner runs first, so that the others get a tight limit. The order changes nothing else.
_FAVOURITES = {"diamonds": "nutpie_lowrank", "kidiq": "nutpie_lowrank", "radon": "nutpie", "gp_pois": "stan"}
_CHEAP_SECONDS = 0.3


class PeerError(Exception):
    pass


class Worker:
    """A peer's program in its own Python. It compiles one model from cold, then runs it on request."""

    def __init__(self, program: str, model: str, data: Path, settings: Settings) -> None:
        self._folder = TemporaryDirectory()
        self._log = settings.cache / f"{program}_{model}.log"
        arguments = [HERE / "peers" / "serve.py", program, model, data, self._folder.name, settings.cache]
        start = time.perf_counter()
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [settings.peer_python, *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log
            )
        compiled_earlier = self._reply()
        self.ready_seconds: float = time.perf_counter() - start + compiled_earlier

    def ask(self, cores: int, **request: Any) -> Any:
        assert self._process.stdin
        if self._process.poll() is None:
            pin(cores, self._process.pid)
            pickle.dump(request | {"cores": cores}, self._process.stdin)
            self._process.stdin.flush()
        return self._reply()

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._folder.cleanup()

    def _reply(self) -> Any:
        assert self._process.stdout
        try:
            return pickle.load(self._process.stdout)
        except EOFError:
            raise PeerError(f"{self._log.stem} failed: see {self._log}") from None


@dataclass
class Entry:
    """One peer with one length of warm-up."""

    peer: str
    warmup: int
    worker: Worker
    limit: float
    heat: Score | None = None  # None if it was stopped
    cold_seconds: float = 0  # from process start to draws; if it was stopped, to the stop
    finals: dict[int, Score] = field(default_factory=dict)  # by cores

    @property
    def name(self) -> str:
        return f"{self.peer} ({self.warmup})" if len(PEERS[self.peer].warmups) > 1 else self.peer

    def __str__(self) -> str:
        if self.heat is None:
            return f"{self.name} stopped at {figure(self.limit)} s"
        return f"{self.name} {figure(self.heat.rate)}{self.heat.flaw()}"

    def run_heat(self, cores: int) -> None:
        start = time.perf_counter()
        reply = self._ask(cores, 1, self.limit)
        self.cold_seconds = self.worker.ready_seconds + time.perf_counter() - start
        self.heat = reply and Score.of(*reply)

    def run_final(self, cores: int, settings: Settings) -> None:
        def run(seed: int) -> Score | None:
            if seed == 1 and cores == settings.cores[-1]:
                return self.heat
            reply = self._ask(cores, seed, PATIENCE * settings.limit)
            return Score.of(*reply) if reply else None

        if score := over_seeds(run, settings.seeds):
            self.finals[cores] = score

    def _ask(self, cores: int, seed: int, limit: float) -> Any:
        sizes = {"chains": CHAINS, "warmup": self.warmup, "draws": DRAWS}
        peer = PEERS[self.peer]
        reply = self.worker.ask(cores, seed=seed, limit=limit, **sizes, **peer.options)
        if reply is None and peer.program == "numpyro":  # its chains are still running
            self.worker.close()
        return reply


@cache
def race(model: str, data: Path, settings: Settings) -> list[Entry]:
    with ExitStack() as stack:

        @cache
        def worker(program: str) -> Worker:
            pin(settings.cores[-1])
            started = Worker(program, model, data, settings)
            stack.callback(started.close)
            return started

        entries: list[Entry] = []
        peers = [peer for peer in PEERS if peer in settings.peers and (peer != "stan" or model in SUITE)]
        for peer in sorted(peers, key=lambda peer: peer != _FAVOURITES.get(model)):
            try:
                _run_heats(peer, worker(PEERS[peer].program), entries, settings)
            except PeerError as error:
                failures.append(str(error))
        for entry in filter(partial(_might_win, entries), entries):
            try:
                for cores in reversed(settings.cores):
                    entry.run_final(cores, settings)
            except PeerError as error:
                failures.append(str(error))
        if entries and not any(entry.finals for entry in entries):
            failures.append(f"No peer finished {model}: raise --limit.")
        return entries


def _run_heats(peer: str, worker: Worker, entries: list[Entry], settings: Settings) -> None:
    for warmup in PEERS[peer].warmups:
        leader = _leader(entries)
        limit = settings.limit
        if leader and leader.converged:
            limit = min(limit, max(1, PATIENCE * leader.seconds))
        entry = Entry(peer, warmup, worker, limit)
        entry.run_heat(settings.cores[-1])
        entries.append(entry)
        if entry.heat is None:  # a longer warm-up would be stopped too
            return


def _leader(entries: list[Entry]) -> Score | None:
    return max((entry.heat for entry in entries if entry.heat), key=Score.merit, default=None)


def _might_win(entries: list[Entry], entry: Entry) -> bool:
    leader, heat = _leader(entries), entry.heat
    return bool(heat and leader and (heat.seconds < _CHEAP_SECONDS or heat.rate > 0.6 * leader.rate))
