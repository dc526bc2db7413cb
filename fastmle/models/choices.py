"""The names that options take. It imports nothing, so that `--help` can list them at once."""

METHODS = ("newton", "scoring")
INFORMATIONS = ("observed", "expected", "sandwich")
INTERVALS = ("wald", "wald_link", "score", "lr", "bootstrap")
TESTS = ("wald", "score", "lr")
