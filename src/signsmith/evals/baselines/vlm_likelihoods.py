"""A vision-language model in this process, asked directly: the likelihoods of the class names, normalised."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

from signsmith.classifiers.decision_rule import softmax
from signsmith.networks.checkpoints import Checkpoint
from signsmith.networks.device import autocast, device
from signsmith.networks.preprocessing import Embed

QUESTION = "The task is: {task}. Which does this image show? Answer with exactly one of: {classes}."


def _shared_start(sequences: Sequence[Sequence[int]]) -> int:
    return next((place for place, column in enumerate(zip(*sequences, strict=False)) if len(set(column)) > 1), 0)


def load_answerer(source: Checkpoint, task: str, classes: Sequence[str]) -> Embed:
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
