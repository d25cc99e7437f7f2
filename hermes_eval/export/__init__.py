"""Hand runs and trials to other systems."""
