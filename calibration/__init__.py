"""INT8 scales for model files. Needs no torch, so it runs on the aircraft."""

DEFAULT_FRAMES = 128
RULE_NAMES = ("min-max", "percentile", "entropy", "least-error")
MAX_DROP_MAP50, MAX_DROP_DB = 1.0, 0.2
