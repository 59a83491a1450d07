from __future__ import annotations

import argparse
import re
import sys
from pathlib import Path

from bench import report, startup
from bench.applications import race as applications
from bench.catalogue import NETWORKS, Row, exported, rows_in
from bench.language import race as language
from bench.measure import Method, measure
from bench.operators import race
from bench.quantizer import race as quantizer
from ulna import _native

ROUND_SECONDS = 0.15


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description="Times Ulna beside LiteRT, ONNX Runtime, OpenVINO and MNN.",
        epilog="Exits with 1 if Ulna fails on a model or disagrees with the model's own runtime.",
    )
    parser.add_argument(
        "filters", nargs="*", metavar="FILTER", help="only rows whose names contain one of these"
    )
    parser.add_argument("--threads", type=positive, default=1, help="for every engine (default 1)")
    parser.add_argument(
        "--models",
        type=Path,
        action="append",
        metavar="FOLDER",
        help="time this folder's models; may be repeated",
    )
    parser.add_argument("--all", action="store_true", help="with --models, time the catalogue too")
    parser.add_argument("--rounds", type=positive, default=9, help="alternating rounds (default 9)")
    parser.add_argument(
        "--round-seconds",
        type=float,
        help=f"the length of one (default {ROUND_SECONDS}, or {race.ROUND_SECONDS} with --operators)",
    )
    parser.add_argument(
        "--operators",
        nargs="?",
        const="",
        metavar="PATTERN",
        help="time one-operator models on one thread instead: all, or those that a regular expression finds",
    )
    parser.add_argument(
        "--startup", action="store_true", help="measure loading, memory, new shapes and calls instead"
    )
    parser.add_argument(
        "--language", action="store_true", help="time decoders and Whisper, beside llama.cpp too, instead"
    )
    parser.add_argument(
        "--applications", action="store_true", help="time whole applications under ulna.compat instead"
    )
    parser.add_argument(
        "--quantizer", action="store_true", help="measure ulna.quantization beside ONNX Runtime's instead"
    )
    parser.add_argument("--json", action="store_true", help="print JSON")
    arguments = parser.parse_args()
    for folder in arguments.models or []:
        if not folder.is_dir():
            parser.error(f"--models: {folder} is not a folder")
    if (arguments.language or arguments.applications or arguments.quantizer) and (
        arguments.models or arguments.startup or arguments.json or arguments.operators is not None
    ):
        parser.error(
            "--language, --applications and --quantizer take no --models, --startup, --operators or --json"
        )
    if arguments.round_seconds is None:
        arguments.round_seconds = ROUND_SECONDS if arguments.operators is None else race.ROUND_SECONDS
    if arguments.operators is not None:
        if arguments.filters or arguments.models or arguments.startup or arguments.threads != 1:
            parser.error("--operators takes one pattern, and no --models, --startup or --threads")
        try:
            arguments.operators = re.compile(arguments.operators, re.IGNORECASE)
        except re.error as error:
            parser.error(f"--operators: {error}")
    return arguments


def chosen_rows(arguments: argparse.Namespace) -> list[Row]:
    def is_chosen(row: Row) -> bool:
        return not arguments.filters or any(text in row.name for text in arguments.filters)

    rows: list[Row] = []
    for network in NETWORKS if arguments.all or not arguments.models else ():
        if any(map(is_chosen, network.rows(Path()))):
            rows += filter(is_chosen, exported(network))
    return rows + [row for folder in arguments.models or [] for row in rows_in(folder) if is_chosen(row)]


def main() -> int:
    arguments = parse_arguments()
    if arguments.language:
        return language.main(arguments.filters, arguments.threads, arguments.rounds)
    if arguments.applications:
        return applications.main(arguments.filters, arguments.rounds)
    if arguments.quantizer:
        return quantizer.main(arguments.filters, arguments.threads, arguments.rounds)
    if arguments.startup:
        startup.report(arguments.threads)
        return 0
    if arguments.operators is not None:
        return race.main(arguments.operators, arguments.rounds, arguments.round_seconds, arguments.json)
    rows = chosen_rows(arguments)
    if not rows:
        sys.exit("scripts/bench: no model matches")
    method = Method(arguments.threads, arguments.rounds, arguments.round_seconds, _native.measure_limits())
    table = None if arguments.json else report.Table([row.name for row in rows], method)
    results = []
    for row in rows:
        results.append(measure(row, method))
        if table:
            table.add(results[-1])
    if table:
        table.finish(results)
    else:
        report.print_json(results, method)
    return int(any(entry.failure or entry.disagreement for result in results for entry in result.of("Ulna")))


if __name__ == "__main__":
    sys.exit(main())
