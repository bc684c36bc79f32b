"""Screen abstracts, extract columns from those that are kept, and write a review by crop.

    FANOUT_MODEL=gpt-6-luna python examples/papers/review.py

The abstracts are made up for this example.
"""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from fanout import Coordinator
from fanout.stages import Answer, Extract, Keep


class Trial(BaseModel):
    crop: Literal["tomato", "potato", "lettuce", "another"]
    mulch: str
    plots: int = Field(description="How many plots the trial had")
    effect: Literal["higher yield", "no difference", "lower yield"]


report = Coordinator().run_sync(
    "Which mulches raise yields?",
    documents=Path(__file__).with_name("papers.csv"),
    text_columns=["title", "abstract"],
    id_column="id",
    stages=[
        Keep("Is this a field trial that measured the yield of a crop under a mulch?"),
        Extract(Trial),
        Answer(by="crop"),
    ],
    budget="0.25",
)
print(report.answer)
for row in report.rows():
    print(row["id"], row["status"], row["crop"], row["effect"], sep="\t")
