"""`predict` and `evaluate`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import signsmith
from signsmith.cli import options
from signsmith.cli.output import UNGROUNDED, answer, progress
from signsmith.spreadsheet import to_csv
from signsmith.storage import write_atomically

if TYPE_CHECKING:
    from signsmith.models.predictor import Prediction

ModelPath = Annotated[Path, typer.Argument(help="A model file, or a run's folder.")]


def predict(
    model: ModelPath,
    images: Annotated[list[Path], typer.Argument(help="Image files, or folders of them.")],
    out: Annotated[Path | None, typer.Option(help="Write the CSV to this file.")] = None,
    sandbox: options.SandboxKind = None,
    as_json: options.Json = False,
) -> None:
    """Probabilities, with the concepts and signs behind them, as CSV or JSON; in words on a terminal."""
    loaded = signsmith.load_model(model)
    manifest, predictions = loaded.manifest, signsmith.predict(loaded, images, sandbox)
    header = ["image", "prediction", *(f"probability_{name}" for name in manifest.classes)]
    header += [
        "unsure",
        "unfamiliar",
        "ungrounded",
        "author",
        *["concepts"] * bool(loaded.concepts),
        *(f"concept_{name}" for name in loaded.concepts),
        *["leading_signs"] * bool(loaded.sign_model),
        *(f"sign_{name}" for name in predictions[0].signs),
    ]
    rows = [
        [
            *(each.image, each.prediction, *map(each.probabilities.get, manifest.classes)),
            *(each.unsure, each.unfamiliar, each.ungrounded, manifest.author),
            *["; ".join(each.concepts)] * bool(loaded.concepts),
            *each.concept_probabilities.values(),
            *["; ".join(reason.sign for reason in each.reasons)] * bool(loaded.sign_model),
            *each.signs.values(),
        ]
        for each in predictions
    ]
    table = to_csv([header, *rows])
    if out:
        write_atomically(out, table)
    if manifest.ungrounded:
        progress(UNGROUNDED)
    about = manifest.model_dump(include={"kind", "task", "classes", "ungrounded", "author", "uses_language_model"})
    thresholds = dict(zip(manifest.classes, loaded.thresholds.round(4).tolist(), strict=True))
    if out:
        lines = [f"Wrote {len(predictions):,} predictions to {out}."]
    elif sys.stdout.isatty():
        lines = [*(_in_words(each, thresholds) for each in predictions), "For every value, use --out FILE or --json."]
    else:
        lines = [table.rstrip("\n")]
    answer({**about, "thresholds": thresholds, "predictions": predictions}, as_json, lines)


def _in_words(each: "Prediction", thresholds: dict[str, float]) -> str:
    doubts = ["too close to call"] * each.unsure + ["unlike the training images"] * each.unfamiliar
    call = "nothing could be measured" if thresholds else ", ".join(each.concepts) or "no concept"
    if name := each.prediction:
        is_likeliest = each.probabilities[name] == max(each.probabilities.values())
        rarity = "" if is_likeliest else f", against {thresholds[name]:.0%} in training"
        call = f"{name} ({each.probabilities[name]:.0%}{rarity})"
    reasons = f"\n  by {', '.join(reason.sign for reason in each.reasons)}" if each.reasons else ""
    return f"{each.image}: {'; '.join([call, *doubts])}{reasons}"


def evaluate(
    model: ModelPath,
    source: options.Source,
    label_column: options.LabelColumn = None,
    sandbox: options.SandboxKind = None,
    settings: options.Settings = None,
    as_json: options.Json = False,
) -> None:
    """Score a frozen model on an external cohort."""
    result = signsmith.evaluate(
        model,
        options.cohort_study(source, settings, label_column=label_column).cohort,
        sandbox,
        progress,
    )
    lines = [UNGROUNDED] * result.ungrounded + [f"Note: {note}" for note in result.notes]
    lines += [
        f"{name}: {each.value:.3f} ({each.low:.3f} to {each.high:.3f})" for name, each in result.scores.overall.items()
    ]
    lines += [f"  {part.name}: {part.metrics['balanced_accuracy'].value:.1%}" for part in result.scores.parts]
    lines.append(
        f"Of {result.images:,} images, {result.unfamiliar:,} were unfamiliar and {result.unsure:,} too close to call."
    )
    answer(result, as_json, lines)
