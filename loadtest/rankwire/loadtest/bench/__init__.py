"""`make bench`: Rankwire against what people build on Redis, in one run."""
