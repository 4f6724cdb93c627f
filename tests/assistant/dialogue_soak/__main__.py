import argparse
import sys
import time
from collections import Counter

from tests.assistant.dialogue_soak.run import play

parser = argparse.ArgumentParser(description="Play seeded dialogues, and print each broken promise.")
parser.add_argument("count", type=int, nargs="?", default=220)
parser.add_argument("--first-seed", type=int, default=0)
options = parser.parse_args()
totals = Counter(breaches=0)
for seed in range(options.first_seed, options.first_seed + options.count):
    for breach in play(seed, totals, show=options.count == 1):
        print(breach, flush=True)
        totals["breaches"] += 1
print(f"{options.count} dialogues; " + ", ".join(f"{n} {what}" for what, n in totals.items()))
print(f"{time.process_time():.0f} s on the processor")
sys.exit(bool(totals["breaches"]))
