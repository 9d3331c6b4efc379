"""Allocates about 8.6 million blocks with PYTHONMALLOC=malloc, for measuring heap tracking."""

import json

rows = [{"id": i, "name": f"user{i}", "tags": [str(i % 97), str(i % 13)]} for i in range(100000)]
for _ in range(3):
    rows = sorted(json.loads(json.dumps(rows)), key=lambda row: (row["tags"], row["name"]))
