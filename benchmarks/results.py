"""What came of a row, whether it passes, and its line of the table."""

from dataclasses import dataclass, field

from benchmarks.race import duration

HEADINGS = (
    *("work", "ours", "first call", "best peer", "ratio", "target", "floor", "loss: ours, peer"),
    *("peak MB: ours, each peer", "verdict"),
)


@dataclass
class Timing:
    seconds: float
    first: float
    loss: float
    peak: float


@dataclass
class Result:
    name: str
    #: The least ratio of the best peer's time to ours, and our longest time. Zero sets none.
    target: float = 0.0
    target_seconds: float = 0.0
    ours: Timing | None = None
    peers: dict[str, Timing] = field(default_factory=dict)
    missing_peers: tuple[str, ...] = ()
    #: The loss that ours is held to: the fastest peer's, or a reference's.
    loss_to_match: float | None = None
    slack: float = 0.0
    floor: float = 0.0
    #: Why the row did not run to its end.
    error: str = ""

    @property
    def best_peer(self):
        return min(self.peers, key=lambda name: self.peers[name].seconds, default=None)

    @property
    def ratio(self):
        return self.peers[self.best_peer].seconds / self.ours.seconds

    def faults(self, timed=True):
        """Every reason why the row does not pass. Unless `timed`, its targets are left aside."""
        if self.error or not self.ours:
            return [self.error or "did not run"]
        faults, bound = [], self.loss_to_match
        if bound is not None and not self.ours.loss <= bound + self.slack * abs(bound) + 1e-12:
            faults.append("our loss is worse")
        if timed and self.target and not self.peers:
            faults.append("no peer is installed")
        elif timed and self.target and self.ratio < self.target:
            faults.append(f"missed {self.target:g}x")
        if timed and 0 < self.target_seconds < self.ours.seconds:
            faults.append(f"missed {duration(self.target_seconds)}")
        return faults

    def cells(self, timed=True):
        verdict = "; ".join(self.faults(timed)) or ("passed" if timed else "ran")
        if self.missing_peers:
            verdict += f" (without {' or '.join(self.missing_peers)})"
        if not self.ours:
            return [self.name, *[""] * (len(HEADINGS) - 2), verdict]
        best = self.best_peer
        targets = [f"{self.target:g}x"] * bool(self.target)
        targets += [duration(self.target_seconds)] * bool(self.target_seconds)
        losses = (self.ours.loss, self.loss_to_match)
        return [
            self.name,
            duration(self.ours.seconds),
            duration(self.ours.first),
            f"{best} {duration(self.peers[best].seconds)}" if best else "none",
            f"{self.ratio:.2f}x" if best else "",
            ", ".join(targets),
            duration(self.floor) if self.floor > 1e-4 else "",
            ", ".join(f"{loss:.6g}" for loss in losses if loss is not None),
            ", ".join(f"{timing.peak / 1e6:.0f}" for timing in (self.ours, *self.peers.values())),
            verdict,
        ]
