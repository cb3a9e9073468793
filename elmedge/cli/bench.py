"""`elmedge bench`."""

from dataclasses import asdict

import click

from elmedge.cli.console import print_json
from elmedge.cli.options import checksum_option, json_option, model_argument, threads_option
from elmedge_runtime.serve.timing import time_model


@click.command("bench")
@model_argument
@click.option(
    "--seconds", type=click.FloatRange(0, 3600), default=2.0, metavar="S", help="How long to measure. [default: 2]"
)
@threads_option
@checksum_option
@json_option
def command(model: str, seconds: float, threads: int, ignore_checksum: bool, as_json: bool) -> None:
    """Measure the load time, latency, throughput and memory of MODEL on this machine."""

    timing = time_model(model, seconds, threads, ignore_checksum)
    if as_json:
        print_json(asdict(timing))
    else:
        click.echo(timing)
