"""Why is it unfair? The sources of bias, and the evidence for each."""
