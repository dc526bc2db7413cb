"""Benchmarks. docs/performance.md lists the commands."""
