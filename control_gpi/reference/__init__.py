"""Direct solutions. Only it imports slycot, and no learner imports it."""
