"""The review of a classifier's takes, in words."""

from elmedge.data.infer.gaps import counted
from elmedge.evaluation.doubts import Review, Take
from elmedge.reports import Listing
from elmedge.reports.wording import TOO_FAST_TO_COUNT

_MOST_LISTED = 10


def describe_place(take: Take, review: Review) -> str:
    window = review.schema.window
    if window and window.rate >= TOO_FAST_TO_COUNT:
        return f"{(take.start - 1) / window.rate:.2f} to {take.end / window.rate:.2f} s"
    return f"rows {take.start:,} to {take.end:,}"


def describe_doubt(take: Take, review: Review) -> str:
    """What is wrong with a take, if anything."""
    flaw = f"the same as {take.same_as.file}, {describe_place(take.same_as, review)}" if take.same_as else take.flaw
    return "; ".join(filter(None, ["" if take.likelier is None else f"more like {take.likelier!r}", flaw]))


def review_lines(review: Review) -> list[str | Listing]:
    lines: list[str | Listing] = []
    for takes, verdict in ((review.doubtful, "may have the wrong label"), (review.flawed, "may be badly recorded")):
        rows = [
            (take.file, describe_place(take, review), str(take.label), describe_doubt(take, review))
            for take in takes[:_MOST_LISTED]
        ]
        if rows:
            lines += ["", f"Of {counted(len(review.takes), 'take')}, {len(takes):,} {verdict}:"]
            lines.append(Listing(("file", "place", "label", "doubt"), rows, ()))
    if lines:
        lines.append("Mend or remove any that are bad. --report FILE.html draws them, and --json lists all.")
    return lines
