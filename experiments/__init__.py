"""The scripts behind docs/results.md. Those that measure speed are in `benchmarks`."""
