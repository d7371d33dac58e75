"""The standard workloads, and how they are timed on the user's device."""
