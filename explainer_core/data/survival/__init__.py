"""Times to an event, of which some are cut short: the task, its curves and its metrics."""
