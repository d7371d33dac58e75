"""Tables and figures of a sweep's results."""
