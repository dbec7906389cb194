"""A command's options, read from a TOML file."""

import difflib
import sys
from pathlib import Path
from typing import Any

import click

from edge.errors import InputError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

KINDS: dict[str, tuple[type, ...]] = {"boolean": (bool,), "integer": (int,), "float": (int, float)}


def keys_of(command: click.Command) -> dict[str, click.Parameter]:
    """Each option by its long name without the dashes in front, and each argument by its name."""
    keys = {max(each.opts, key=len).lstrip("-"): each for each in command.params}
    return {key: parameter for key, parameter in keys.items() if key != "config"}


def read_config(path: Path, command: click.Command, also: click.Command) -> dict[str, Any]:
    """Values by parameter name. Keys that only `also` knows are passed over."""
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(
            f"{path} is not TOML in UTF-8: {error}. "
            "Text needs quotes, and single ones if it holds a backslash."
        ) from error
    own, known, values = keys_of(command), keys_of(also) | keys_of(command), {}
    for written, value in table.items():
        key = written.replace("_", "-")
        if key not in known:
            nearest = difflib.get_close_matches(key.lower(), known, 1)
            remedy = f"Did you mean {nearest[0]}?" if nearest else f"Use {', '.join(known)}."
            raise InputError(f"{path} has an unknown key, {written}. {remedy}")
        if key in own:
            try:
                values[str(own[key].name)] = _checked(value, own[key])
            except click.BadParameter as error:
                raise InputError(f"{path}, key {written}: {error.message}") from error
    return values


def _checked(value: Any, parameter: click.Parameter) -> Any:
    values = value if isinstance(value, list) else [value]
    kind = parameter.type.name.removesuffix(" range")
    # Text goes through the option's own parser. Left to it, 0.5 would be taken for the integer 0.
    if any(type(each) not in (str, *KINDS.get(kind, (int, float))) for each in values):
        raise click.BadParameter(f"{value!r} does not fit. Give a value of type {kind}.")
    texts = [str(each) for each in values]
    if not parameter.multiple:
        texts = [",".join(texts)]
    for text in texts:
        parameter.type.convert(text, parameter, None)
    return texts if parameter.multiple else texts[0]


def _load(context: click.Context, _: click.Parameter, path: Path | None) -> None:
    if path:
        from edge.cli.run import run  # One file serves run, build and bench.

        context.meta["config"] = path  # So that no output replaces it.
        context.default_map = read_config(path, context.command, run)


option = click.option(
    "--config",
    type=click.Path(path_type=Path),
    is_eager=True,
    expose_value=False,
    callback=_load,
    help="A TOML file of these options. The command line wins.",
)
