"""`predict` and `evaluate`."""

import json
import sys
import tempfile
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import signsmith
from signsmith.cli import options
from signsmith.cli.job_output import caveats, subgroup_lines
from signsmith.cli.output import UNGROUNDED, answer, progress, show
from signsmith.destinations import Destination
from signsmith.errors import NO_RESULT
from signsmith.spreadsheet import to_csv

ModelPath = Annotated[Path, typer.Argument(help="A model file, or a run's folder.")]
# The header that `_row` gives, for any model. A spreadsheet saves it without the quotes, so edited results are kept.
EARLIER_PREDICTIONS = (
    rb'"image","prediction"(,"probability_([^"]|"")*")*,"unsure","unfamiliar","ungrounded","author"'
    rb'(,"(concepts|leading_signs|problem|(concept|sign)_([^"]|"")*)")*\n'
)
JSON_IN_MEMORY = 1 << 20


def predict(
    model: ModelPath,
    images: Annotated[list[Path], typer.Argument(help="Image files, or folders of them.")],
    out: Annotated[Path | None, typer.Option(help="Write the CSV to this file.")] = None,
    sandbox: options.SandboxKind = None,
    as_json: options.Json = False,
) -> None:
    """Probabilities, with the concepts and signs behind them, as CSV or JSON; in words on a terminal."""
    from signsmith.cohort.words import counted
    from signsmith.models.predictor import images_at
    from signsmith.runs.sharing import require_unshared

    if out:
        require_unshared(out)
    destination = Destination(out, EARLIER_PREDICTIONS) if out else None
    paths, lost = images_at(images), 0
    predictor = signsmith.Predictor(model, sandbox)
    loaded = predictor.model
    thresholds = dict(zip(predictor.classes, loaded.thresholds.round(4).tolist(), strict=True))
    in_words = not (out or as_json) and sys.stdout.isatty()
    if loaded.manifest.ungrounded:
        progress(UNGROUNDED)
    # The object is printed only once it is whole, so that an error can take its place.
    with predictor, tempfile.SpooledTemporaryFile(JSON_IN_MEMORY, "w+", encoding="ascii") as held:
        with destination.writing() if destination else nullcontext() as file:
            for number, each in enumerate(predictor.stream(paths)):
                row = _row(predictor, each)
                table = to_csv([row.values()] if number else [row.keys(), row.values()])
                if file:
                    file.write(table.encode())
                if as_json:
                    held.write(", " * bool(number) + json.dumps(each.model_dump()))
                elif not file:
                    show([f"{_in_words(each, thresholds)}\n" if in_words else table])
                if each.problem and not in_words:
                    progress(f"No result for {each.image}. {each.problem}")
                lost += bool(each.problem)
        if as_json:
            about = loaded.manifest.model_dump(include={"kind", "task", "ungrounded", "author", "uses_language_model"})
            opening = json.dumps(
                about | {"classes": predictor.classes, "thresholds": thresholds, "no_result": lost}
            ).removesuffix("}")
            held.seek(0)
            show([opening, ', "predictions": ['])
            show(iter(partial(held.read, 1 << 16), ""))
            show(["]}\n"])
        elif out:
            show([f"Wrote {counted(len(paths) - lost, 'prediction')} to {out}.\n"])
        elif in_words:
            show(["For every value, use --out FILE or --json.\n"])
    if lost:
        progress(f"No result for {lost:,} of {len(paths):,} images.")
        raise typer.Exit(NO_RESULT)


def _row(predictor: "signsmith.Predictor", each: "signsmith.Prediction") -> dict[str, object]:
    """The same columns for every image, with a result or without."""
    model = predictor.model
    return {
        **each.model_dump(include={"image", "prediction"}),
        **{f"probability_{name}": each.probabilities.get(name) for name in predictor.classes},
        **each.model_dump(include={"unsure", "unfamiliar", "ungrounded"}),
        "author": model.manifest.author,
        **({"concepts": "; ".join(each.concepts)} if model.concepts else {}),
        **{f"concept_{name}": each.concept_probabilities.get(name) for name in model.concepts},
        **({"leading_signs": "; ".join(reason.sign for reason in each.reasons)} if model.sign_model else {}),
        **{f"sign_{name}": value for name, value in each.signs.items()},
        "problem": each.problem,
    }


def _in_words(each: "signsmith.Prediction", thresholds: dict[str, float]) -> str:
    if each.problem:
        return f"{each.image}: no result. {each.problem}"
    doubts = ["too close to call"] * each.unsure + ["unlike the training images"] * each.unfamiliar
    call = ", ".join(each.concepts) or "no concept"
    if name := each.prediction:
        is_likeliest = each.probabilities[name] == max(each.probabilities.values())
        rarity = "" if is_likeliest else f", against {thresholds[name]:.0%} in training"
        call = f"{name} ({each.probabilities[name]:.0%}{rarity})"
    reasons = f"\n  by {', '.join(reason.sign for reason in each.reasons)}" if each.reasons else ""
    return f"{each.image}: {'; '.join([call, *doubts])}{reasons}"


def evaluate(
    model: ModelPath,
    source: options.Source,
    development: Annotated[
        Path | None, typer.Option(help="The cohort or study that the model was fitted on, to look for overlap.")
    ] = None,
    label_column: options.LabelColumn = None,
    sandbox: options.SandboxKind = None,
    settings: options.Settings = None,
    as_json: options.Json = False,
) -> None:
    """Score a frozen model on a labelled cohort, and check that the cohort is external."""
    cohort = options.cohort_study(source, settings, label_column=label_column).cohort
    result = signsmith.evaluate(model, cohort, sandbox, progress, development=development)
    lines = caveats(result)
    lines += [
        f"{name}: {each.value:.3f} ({each.low:.3f} to {each.high:.3f})" for name, each in result.scores.overall.items()
    ]
    lines += [f"  {part.name}: {part.metrics['balanced_accuracy'].value:.1%}" for part in result.scores.parts]
    lines += subgroup_lines(result.subgroups)
    lines.append(
        f"Of {result.images:,} images, {result.unfamiliar:,} were unfamiliar and {result.unsure:,} too close to call."
    )
    for image, problem in result.no_result.items():
        progress(f"No result for {image}. {problem}")
    answer(result, as_json, lines, NO_RESULT if result.no_result else 0)
