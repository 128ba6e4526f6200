"""Runs the benchmarks, and writes their figures and chart into the manual."""
