"""The cheapest thresholds that meet a criterion."""
