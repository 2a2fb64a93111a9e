"""The summary that New York City's Local Law 144 asks of a hiring tool."""
