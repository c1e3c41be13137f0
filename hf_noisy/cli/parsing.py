"""From a command line, and any `--config` file, to a command's keyword arguments."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..errors import InputError
from .arguments import OPEN_ENDED, build_parser


def parse_arguments(argv: Sequence[str]) -> tuple[str, dict[str, Any]]:
    """The command's name and the arguments that were given. Defaults are left to the functions that take them."""
    parser, commands = build_parser()
    words = [_with_dashes(word) for word in argv] or ["--help"]
    if words[0] in OPEN_ENDED:
        finder = type(parser)(add_help=False)
        finder.add_argument("--config", type=Path)
        if (config := finder.parse_known_args(words)[0].config) is not None:
            # Of two values for one flag the later wins, so the command line overrules the file.
            words = [words[0], *_config_words(config), *words[1:]]
        _accept_other_flags(commands[words[0]], words)
    arguments = vars(parser.parse_args(words))
    arguments.pop("config", None)
    return arguments.pop("command"), arguments


def _with_dashes(word: str) -> str:
    name, equals, value = word.partition("=")
    return name.replace("_", "-") + equals + value if word.startswith("--") else word


def _accept_other_flags(parser: argparse.ArgumentParser, words: list[str]) -> None:
    """Take every unknown flag for a training argument. Only the configs can check those, and they need torch."""
    for index, word in enumerate(words):
        flag = word.partition("=")[0]
        if not flag.startswith("--") or flag == "--" or flag in parser._option_string_actions:
            continue
        name = flag.removeprefix("--").replace("-", "_")
        if name.startswith("no_"):
            parser.add_argument(flag, dest=name.removeprefix("no_"), action="store_false")
        elif flag == word and any(Path(after).suffix and Path(after).is_file() for after in words[index + 1 :][:1]):
            # As in `train --bf16 news.csv`.
            parser.add_argument(flag, dest=name, action="store_true")
        else:
            parser.add_argument(flag, dest=name, nargs="?", const=True)


def _config_words(path: Path) -> list[str]:
    import yaml

    from ..data.delimited import open_text

    try:
        with open_text(path) as file:
            config = yaml.safe_load(file) or {}
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(config, dict):
        raise InputError(f"{path} must hold one option on each line, such as `learning_rate: 2e-5`.")
    words = []
    for key, value in config.items():
        name = str(key).lstrip("-").replace("_", "-")
        if name in ("data", "config"):
            raise InputError(f"{path}: `{name}` cannot be set in a config file. Give it on the command line.")
        if isinstance(value, bool):
            words.append(f"--{name}" if value else f"--no-{name}")
        elif isinstance(value, list) and name in ("reviewed", "unlabeled"):
            words += [f"--{name}={item}" for item in value]
        elif isinstance(value, list):
            words.append(f"--{name}={','.join(map(str, value))}")
        elif value is not None:
            words.append(f"--{name}={json.dumps(value) if isinstance(value, dict) else value}")
    return words
