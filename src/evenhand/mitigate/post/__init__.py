"""Post-processing: change a finished model's decisions."""
