"""`predict` and `evaluate`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import signsmith
from signsmith.cli import options
from signsmith.cli.job_output import caveats
from signsmith.cli.output import UNGROUNDED, answer, progress
from signsmith.spreadsheet import to_csv
from signsmith.storage import write_atomically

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

    def row(each: signsmith.Prediction) -> dict[str, object]:
        return {
            **each.model_dump(include={"image", "prediction"}),
            **{f"probability_{name}": each.probabilities.get(name) for name in manifest.classes},
            **each.model_dump(include={"unsure", "unfamiliar", "ungrounded"}),
            "author": manifest.author,
            **({"concepts": "; ".join(each.concepts)} if loaded.concepts else {}),
            **{f"concept_{name}": value for name, value in each.concept_probabilities.items()},
            **({"leading_signs": "; ".join(reason.sign for reason in each.reasons)} if loaded.sign_model else {}),
            **{f"sign_{name}": value for name, value in each.signs.items()},
        }

    table = to_csv([row(predictions[0]).keys(), *(row(each).values() for each in predictions)])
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


def _in_words(each: "signsmith.Prediction", thresholds: dict[str, float]) -> str:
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
    lines.append(
        f"Of {result.images:,} images, {result.unfamiliar:,} were unfamiliar and {result.unsure:,} too close to call."
    )
    answer(result, as_json, lines)
