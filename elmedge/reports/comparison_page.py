"""What the page of `compare --report` holds."""

from collections.abc import Sequence

from elmedge.evaluation.comparison import Comparison
from elmedge.evaluation.contenders import TITLES
from elmedge.reports.charts import Point
from elmedge.reports.evaluation_page import member_card, score_cards, size_card
from elmedge.reports.page import card, notices, page, table
from elmedge.reports.verdicts import TEST_TITLE, guessing_lines, method_listing, verdict_listing
from elmedge.reports.wording import describe_target
from elmedge_runtime.files.document import describe


def comparison_page(title: str, result: Comparison, warnings: Sequence[str]) -> bytes:
    costs = (
        "Mean ± standard deviation over the splits. Latency is onnxruntime's, on one thread. "
        "The files of scikit-learn's models leave out their preprocessing."
    )
    cards = [
        notices(warnings),
        card("Methods", " ".join([costs, *guessing_lines(result)]), table(method_listing(result)), wide=True),
    ]
    if len(result.entries) > 1:
        cards.append(card("Which differences are real", f"{TEST_TITLE}.", table(verdict_listing(result)), wide=True))
    leader, name = result.entries[result.leader], TITLES[result.leader]
    rows = "the test file" if leader.test else "all splits' held-out rows"
    cards += score_cards(leader.test or leader.held, f" For {name}, on {rows}.")
    points = [
        Point(TITLES[method], entry.onnx_bytes, entry.summary()["mean"], entry.summary()["std"])
        for method, entry in result.entries.items()
        if entry.onnx_bytes
    ]
    if points:
        cards.append(size_card(points, result.metric, "Each bar is one standard deviation either way."))
    if leader.model:
        fit = "all rows" if leader.test else "the first split"
        cards.append(member_card(describe(leader.model), f" For {name}, as fitted to {fit}."))
    return page(title, f"{describe_target(result.schema)}. {result.rows:,} {result.schema.noun}s; {result.how}.", cards)
