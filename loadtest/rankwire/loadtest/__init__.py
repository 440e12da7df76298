"""The load generator behind `rankwire loadtest`, and the benchmark. Internal."""
