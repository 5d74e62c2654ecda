"""A local vision-language model, asked directly: the likelihoods of the class names, normalised. Nothing is fitted."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from signsmith.classifiers.decision_rule import softmax
from signsmith.evals.arms import Arm, Choice, Description, Fitted, Predictions, Unit
from signsmith.evals.baselines import VERSION, Bench, loading_network
from signsmith.evals.shifts import PLAIN
from signsmith.networks.checkpoints import Checkpoint
from signsmith.networks.preprocessing import Embed

QUESTION = "The task is: {task}. Which does this image show? Answer with exactly one of: {classes}."


def arms(bench: Bench) -> Iterator[Arm]:
    source, task, classes = bench.checkpoint(bench.plan.vlm), bench.study.task, bench.cohort.classes
    title = f"{source.title}, asked directly"
    arm = Description(name="vlm", title=title, group="baselines", settings=[VERSION, source.identity])
    answers = bench.features(arm, lambda: load_answerer(source, task, classes))

    def predict(rows: np.ndarray, shift: str) -> Predictions:
        probabilities = answers(rows, shift).astype(float)
        return {"probabilities": probabilities, "calls": probabilities.argmax(1)}

    def fit(unit: Unit, _: Choice | None) -> Fitted:
        predict(unit.fold.development[:1], PLAIN)  # so that a model that cannot be had opens no test data
        return Fitted(None, {}, predict)

    yield Arm(arm, fit, once=True)


def _shared_start(sequences: Sequence[Sequence[int]]) -> int:
    return next((place for place, column in enumerate(zip(*sequences, strict=False)) if len(set(column)) > 1), 0)


@loading_network()
def load_answerer(source: Checkpoint, task: str, classes: Sequence[str]) -> Embed:
    import torch
    from transformers import AutoModelForImageTextToText, AutoProcessor

    from signsmith.networks.device import autocast, device

    question = QUESTION.format(task=task, classes="; ".join(classes))
    asked = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": question}]}
    with source.opened() as folder:
        processor = AutoProcessor.from_pretrained(folder, trust_remote_code=False)
        precision = torch.float32 if device().type == "cpu" else "auto"
        model = AutoModelForImageTextToText.from_pretrained(folder, dtype=precision, trust_remote_code=False)
        model = model.eval().to(device())
        # Whole turns, so that the template spaces and ends each answer as the model was trained to.
        texts = [
            processor.apply_chat_template([asked, {"role": "assistant", "content": [{"type": "text", "text": name}]}])
            for name in classes
        ]

    def log_likelihoods(image: np.ndarray) -> np.ndarray:
        picture = Image.fromarray(image)
        turns = [
            processor(text=text, images=[picture], return_tensors="pt", add_special_tokens=False) for text in texts
        ]
        tokens = [turn["input_ids"][0].tolist() for turn in turns]
        before, after = _shared_start(tokens), _shared_start([each[::-1] for each in tokens])
        totals = []
        for turn, sequence in zip(turns, tokens, strict=True):
            # The name alone: whether the turn ends there says more of the model's punctuation than of the image.
            answer = sequence[before : max(before + 1, len(sequence) - after)]
            with torch.inference_mode(), autocast():
                output = model(**turn.to(device()), logits_to_keep=len(sequence) - before + 1, use_cache=False)
            totals.append(output.logits[0].float().log_softmax(-1)[range(len(answer)), answer].sum().item())
        return np.array(totals)

    return lambda images: softmax(np.stack([log_likelihoods(image) for image in images]))
