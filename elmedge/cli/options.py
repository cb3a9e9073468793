"""Arguments and options that several commands share. Each group reaches its command as one value."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import click

from elmedge.cli.console import decoded

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


class _Text(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    """Text that is compared with a file's."""

    name = "text"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return decoded(value)


TEXT = _Text()
COUNT = click.IntRange(min=1)

model_argument = click.argument("model", type=click.Path())
json_option = click.option("--json", "as_json", is_flag=True, help="Write the result as JSON.")
threads_option = click.option("--threads", type=COUNT, default=1, metavar="N", help="For onnxruntime. [default: 1]")


def column_option(*names: str, help: str, multiple: bool = True) -> Decorator:
    return click.option(*names, type=TEXT, multiple=multiple, metavar="COL", help=help)


def under(heading: str, *options: Decorator) -> list[Decorator]:
    """The same options, which a GroupedCommand lists under this heading."""

    def decorate(option: Decorator, command: Any) -> Any:
        command = option(command)
        command.__click_params__[-1].heading = heading
        return command

    return [functools.partial(decorate, option) for option in options]


class GroupedCommand(click.Command):
    """A command with so many options that its help lists them under headings."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                groups.setdefault(getattr(parameter, "heading", "Options"), []).append(record)
        for heading, records in groups.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def bundle(name: str, build: Callable[..., object], options: Sequence[Decorator]) -> Decorator:
    """A decorator that adds the options, and passes `build` of their values to the command as `name`."""

    def add_options(command: Command) -> Command:
        return functools.reduce(lambda decorated, option: option(decorated), reversed(options), command)

    keys = [str(parameter.name) for parameter in click.command()(add_options(lambda: None)).params]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def bundled(**values: Any) -> Any:
            try:
                built = build(**{key: values.pop(key) for key in keys})
            except ValueError as error:
                raise click.UsageError(str(error)) from None
            return command(**values, **{name: built})

        return add_options(bundled)

    return decorate


seed_option = click.option("--seed", type=click.IntRange(min=0), default=0, metavar="N", help="[default: 0]")

positive_option = click.option(
    "--positive", type=TEXT, metavar="CLASS", help="The class to look for, such as a fault. [default: a rare one]"
)

false_alarms_option = click.option(
    "--false-alarms",
    type=float,
    metavar="X",
    help="The share of healthy rows on which a detector alarms. [default: 0.01]",
)
normal_option = click.option(
    "--normal", type=TEXT, metavar="VALUE", help="For detectors: the --target of healthy rows. Any other is a fault."
)
shuffled_option = click.option("--shuffled", is_flag=True, help="Validate at random, even if the rows look like a log.")
checksum_option = click.option("--ignore-checksum", is_flag=True, help="For an ONNX file that another tool rewrote.")
