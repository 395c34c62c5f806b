"""`World`, and the step with its phases."""
