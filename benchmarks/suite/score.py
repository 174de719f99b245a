"""The plain score: time, memory, and speed beside the SSIMs."""

import tracemalloc
from typing import ClassVar

from .cases import CASES, PEERS, UHD, Call, Case, ours, race
from .variants import variants


def extra_mib(call: Call) -> float:
    """Return the most memory that a call allocates; compiled code allocates none itself."""
    call()
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


class Score:
    params: ClassVar = list(CASES)
    param_names: ClassVar = ["input"]

    def setup(self, name: str) -> None:
        self.call = ours(CASES[name], *CASES[name].pair())
        self.call()

    def time_score(self, name: str) -> None:
        self.call()

    def peakmem_score(self, name: str) -> None:
        self.call()

    def track_extra_memory(self, name: str) -> float:
        return extra_mib(self.call)

    track_extra_memory.unit = "MiB"


class Peers:
    params: ClassVar = [list(CASES), list(PEERS)]
    param_names: ClassVar = ["input", "peer"]
    unit = "times as fast"
    timeout = 180

    def setup(self, name: str, peer: str) -> None:
        case = CASES[name]
        pair = case.pair()
        self.calls = {"ours": ours(case, *pair), "peer": PEERS[peer](case, *pair)}
        if self.calls["peer"] is None:
            raise NotImplementedError("The peer cannot score this input.")

    def track_speedup(self, name: str, peer: str) -> float:
        seconds = race(self.calls, rounds=1)
        return seconds["peer"] / seconds["ours"]


class Cliffs:
    params: ClassVar = ["uint8", "uint16", "float32"]
    param_names: ClassVar = ["dtype"]
    unit = "times the plain call"
    timeout = 180

    def track_slowest_variant(self, dtype: str) -> float:
        seconds = race(variants(Case(UHD, dtype)), rounds=2, seconds=0.02)
        return max(seconds.values()) / seconds["plain"]
