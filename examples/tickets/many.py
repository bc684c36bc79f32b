"""Print a table of 2,000 made-up tickets, which is enough for a small budget to run out.

python examples/tickets/many.py > many.csv
"""

import csv
import random
import sys
from pathlib import Path

with Path(__file__).with_name("tickets.csv").open(encoding="utf-8", newline="") as file:
    tickets = list(csv.DictReader(file))

chance = random.Random(1)
table = csv.writer(sys.stdout, lineterminator="\n")
table.writerow(["ticket", "channel", "body"])
for number in range(2000):
    ticket = chance.choice(tickets)
    table.writerow([f"T{number}", ticket["channel"], f"Order {10000 + number}: {ticket['body']}"])
