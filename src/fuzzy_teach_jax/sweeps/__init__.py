"""From a config to a plan, to chunks of runs, to results."""
