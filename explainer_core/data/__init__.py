"""From the user's table to the numeric matrix that models and methods work on."""
