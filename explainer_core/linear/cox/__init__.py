"""Cox's model: its likelihood, its fit, and the test of its proportional hazards."""
