"""What `tools/fuzz` tries, and the quick tests too. Each target's module has `seeds()` and `attempt(data)`.

`attempt` returns if the product took the input or refused it properly. Whatever it raises is a finding.
"""

TARGETS = ("frames", "records", "control", "bundle", "pulses", "bridge", "vita", "tags", "blue")
