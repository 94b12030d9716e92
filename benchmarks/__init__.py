"""Speed against other toolkits, and memory at scale. `docs/benchmarks.md` has the method."""
