"""A comparison in words and tables, which the terminal and the report both show."""

from elmedge.evaluation.comparison import LEVEL, Comparison
from elmedge.evaluation.contenders import TITLES
from elmedge.evaluation.scores import METRICS
from elmedge.reports import Listing
from elmedge.reports.listings import describe_watched, number, score_text
from elmedge.reports.wording import size_text

TEST_TITLE = f"Paired t-tests at the {LEVEL} level, corrected for the splits' overlap"


def method_listing(result: Comparison) -> Listing:
    metric, records = result.metric, []
    for method, entry in result.entries.items():
        facts = entry.summary()
        spread = f"{100 * facts['std']:.2f}" if metric.is_share else f"{facts['std']:.2g}"
        record = {"method": TITLES[method]}
        if watched := facts["watched"]:
            record[f"recall of {watched['class']!r}"] = number(watched["recall"], ".1%")
            record |= {METRICS[name].title: number(watched[name], ".1%") for name in ("precision", "average_precision")}
        record[metric.title] = f"{score_text(facts['mean'], metric)} ± {spread}"
        if "false_alarm_rate" in facts:
            titles = {"average_precision": "average precision", "recall": "caught", "false_alarm_rate": "false alarms"}
            record |= {title: number(facts[name], ".1%") for name, title in titles.items() if title not in record}
        if result.schema.classes:
            record.setdefault("log-loss", number(facts["log_loss"], ".3f"))
        if entry.test:
            record["on the test file"] = score_text(entry.test_score, metric)
        record["fit, s"] = f"{facts['fit_seconds']:.2f}"
        record["ONNX file"] = "not converted" if entry.onnx_bytes is None else size_text(entry.onnx_bytes)
        record["one row, µs"] = number(entry.latency_us, ".0f")
        records.append(record)
    return Listing(list(records[0]), [list(record.values()) for record in records], range(1, len(records[0])))


def verdict_listing(result: Comparison) -> Listing:
    shares, rows = result.metric.is_share, []
    for (a, b), test in result.tests().items():
        winner = a if (test.difference > 0) == shares else b
        verdict = f"{TITLES[winner]} is better" if test.p < LEVEL else "no clear difference"
        difference = f"{100 * test.difference:+.2f}" if shares else f"{test.difference:+.3g}"
        p = "<0.001" if test.p < 0.001 else f"{test.p:.3f}"
        rows.append((TITLES[a], TITLES[b], difference, number(test.t, "+.2f"), p, verdict))
    return Listing(("method", "against", "points" if shares else "difference", "t", "p", "verdict"), rows, (2, 3, 4))


def guessing_lines(result: Comparison) -> list[str]:
    watched = result.entries[result.leader].summary()["watched"]
    return describe_watched(watched)[1:] if watched else []


def left_out_messages(result: Comparison) -> list[str]:
    return [f"{TITLES[method]} is left out. {reason}" for method, reason in result.left_out.items()]
