"""Which configurations each workload can measure."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    workload: str
    lengths: range
    reserved_lengths: range
    durabilities: range
    participants_per_side: int

    def refusal(self, parameter: str, value: int) -> str | None:
        """Why the workload cannot measure this value, if it cannot."""
        name = self.workload
        if parameter == "datalen_bytes" and value not in self.lengths:
            return f"{name} sends {self.lengths[0]} to {self.lengths[-1]:,} bytes, not {value:,}"
        if parameter == "datalen_bytes" and value in self.reserved_lengths:
            low, high = self.reserved_lengths[0], self.reserved_lengths[-1]
            return f"{name} may take {value} bytes for a control message; avoid {low} to {high}"
        if parameter == "durability" and value not in self.durabilities:
            return f"{name} does not implement durability {value}; use 0 or 1, or the perftest workload"
        if parameter in ("pub_count", "sub_count") and value > self.participants_per_side:
            return f"{name} runs at most {self.participants_per_side} on each side, not {value}"
        return None


LIMITS = {
    # A host has 120 well-known port pairs in a domain, and unicast discovery needs one for each process.
    "cyclone": Limits("cyclone", range(28, 8 * 2**20 + 1), range(0), range(2), 55),
    # Control messages are 1262 to 1264 bytes with a 28-byte header; the header varies a little by build.
    "perftest": Limits("perftest", range(28, 2_147_482_621), range(1258, 1269), range(4), 500),
}
