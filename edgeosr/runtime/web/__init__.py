"""The live page and /metrics. They are worked out when they are asked for, in the thread of whoever asks."""
