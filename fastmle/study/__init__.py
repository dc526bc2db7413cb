"""Simulation studies: cells, chunks of work, their schedule, and the summaries."""
