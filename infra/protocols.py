"""`make test-llama`: has a real llama.cpp complete a review in each protocol that it speaks."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from run import llama_server

MODEL = "SmolLM2-135M-Instruct"
ANSWER_TOKENS = 3072
CHANGE = """\
--- a/pay.py
+++ b/pay.py
@@ -1,2 +1,2 @@
 def total(price, fee):
-    return price + fee
+    return price - fee
"""
# So small a model rambles. It repeats a finding without end unless the penalty spans all of its
# answer, and it writes no JSON unless it is held to a schema.
# llama.cpp ignores the schema of a request in Messages, so there it is given a grammar of its own.
PENALTY = ["--repeat-penalty", "1.3", "--repeat-last-n", str(ANSWER_TOKENS)]
GRAMMAR = r'root ::= "{\"summary\": \"" [a-zA-Z ,.]{1,200} "\", \"findings\": []}"'
PROTOCOLS = {"chat": PENALTY, "responses": PENALTY, "messages": ["--grammar", GRAMMAR]}


def reviews(nitless: str, settings: dict[str, str]) -> bool:
    """Says whether the change was reviewed, with the usage that the server counted."""
    with tempfile.TemporaryDirectory() as home:
        command = [nitless, "review", "--diff=-", "--format=json", "--quiet"]
        env = {"PATH": os.environ["PATH"], "HOME": home} | settings
        run = subprocess.run(
            command, cwd=home, env=env, input=CHANGE, stdout=subprocess.PIPE, text=True, check=False
        )
    report = json.loads(run.stdout)
    told = {key: report[key] for key in ("outcome", "cause", "model", "usage", "notes")}
    print(settings["AI_PROTOCOL"], json.dumps(told), flush=True)
    is_counted = not any("no usage" in note for note in report["notes"])
    return bool(report["outcome"] == "reviewed") and is_counted


def main() -> int:
    nitless = str(Path(sys.argv[1]).resolve())
    results = []
    for protocol, flags in PROTOCOLS.items():
        with llama_server(MODEL, "tiny-weights", ANSWER_TOKENS, *flags) as settings:
            # The model's verdicts name no candidate, which would leave each review partial.
            own = {"AI_PROTOCOL": protocol, "REVIEW_VERIFIER_ENABLED": "false"}
            results.append(reviews(nitless, settings | own))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
