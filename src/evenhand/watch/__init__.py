"""Keep checking: a policy, a gate for builds, and a monitor."""
