"""The confined child: loads a job's code, then answers an image with its values. Its answers are never trusted."""

import builtins
import gc
import importlib
import json
import marshal
import math
import os
import sys
import traceback
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any

import cv2
import numpy as np

from signsmith.sandbox.inside import frames

TOOLKIT = "signsmith.programs.toolkit"
PROGRAM = "<program>"
OUTLINE_SIDE = 128


class LoadedSigns:
    def __init__(self, description: dict[str, Any], sources: dict[str, Any], code: bytes) -> None:
        warnings.simplefilter("ignore")
        np.random.seed(0)  # or it would be whatever this sandbox drew when it started
        toolkit, modules = marshal.loads(code)  # from `compile_and_load`, before any program ran
        sources |= toolkit
        self.toolkit = importlib.import_module(TOOLKIT)
        self.signs = description["signs"]
        self.modules = []
        for index, compiled in enumerate(modules):
            module = sys.modules[f"program{index}"] = ModuleType(f"program{index}")
            exec(compiled, vars(module))
            self.modules.append(vars(module))

    def values(self, image: np.ndarray) -> dict[str, Any]:
        scene = self.toolkit.Scene(image)
        extracted: dict[Any, dict[str, Any]] = {}

        def value(sign: dict[str, Any]) -> float | None:
            function = self.modules[sign["module"]][sign["function"]]
            if sign["output"] is None:
                result = function(scene)
            else:
                if function not in extracted:
                    extracted[function] = {}  # one failure fails every output, without a second attempt
                    extracted[function] = self._extract(function, image)
                result = extracted[function][sign["output"]]
            return number if math.isfinite(number := float(result)) else None

        return self._each(value)

    def outputs(self, image: np.ndarray) -> dict[str, Any]:
        """The keys that a user's `extract` returns."""
        return self._each(lambda sign: list(self._extract(self.modules[sign["module"]]["extract"], image)))

    def outlines(self, image: np.ndarray) -> dict[str, Any]:
        """Each sign's region, as the bits of a small mask."""
        scene = self.toolkit.Scene(image)

        def outline(sign: dict[str, Any]) -> str:
            own = self.modules[sign["module"]].get(sign["region"])
            mask = np.asarray(own(scene) if callable(own) else getattr(scene, sign["region"]), np.float32)
            small = cv2.resize(mask, (OUTLINE_SIDE, OUTLINE_SIDE), interpolation=cv2.INTER_AREA)
            return np.packbits(small > 0.3).tobytes().hex()

        return self._each(outline)

    def _extract(self, function: Callable[[np.ndarray], Any], image: np.ndarray) -> dict[str, Any]:
        result = function(np.array(self.toolkit.padded(image)))
        if not isinstance(result, dict):
            raise TypeError(f"extract must return a dict of numbers, not {type(result).__name__}")
        return {str(key): value for key, value in result.items()}

    def _each(self, work: Callable[[dict[str, Any]], Any]) -> dict[str, Any]:
        results, errors = [], {}
        for index, sign in enumerate(self.signs):
            try:
                results.append(work(sign))
            except BaseException as error:
                results.append(None)
                errors[index] = _describe(error)
        return {"results": results, "errors": errors}


def _describe(error: BaseException) -> dict[str, Any]:
    steps = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    lines = [line for code, line in steps if code.co_filename == PROGRAM]
    built_in = next(kind for kind in type(error).__mro__ if getattr(builtins, kind.__name__, None) is kind)
    inside = [code.co_name for code, _ in steps if code.co_filename != f"<{__name__}>"]
    return {
        "type": built_in.__name__,
        "line": lines[-1] if lines else 0,
        "text": f"{type(error).__name__}: {str(error).strip()[:400]} (in {' > '.join(inside[:8]) or 'its result'})",
    }


def warm_up(sources: dict[str, str]) -> None:
    """OpenCV builds its colour tables on first use. Done before forking, that is not paid again for every image."""
    for kind in (np.uint8, np.float32):
        for conversion in (cv2.COLOR_RGB2Lab, cv2.COLOR_Lab2RGB, cv2.COLOR_RGB2HSV):
            cv2.cvtColor(np.zeros((1, 1, 3), kind), conversion)
    for module in ("PIL.ImageOps", "numpy.fft", "numpy.ma", "numpy.random", "dataclasses"):
        importlib.import_module(module)
    if f"{TOOLKIT}.__init__" in sources:
        importlib.import_module(TOOLKIT)


def compile_and_load(description: dict[str, Any], sources: dict[str, Any], pipe: int) -> None:
    """Answers twice: with the bytecode that each image's process will load, and with whether it loads."""
    code, errors = b"", {}
    warnings.simplefilter("ignore")
    try:
        toolkit = {name: compile(text, f"<{name}>", "exec") for name, text in description["toolkit"].items()}
        code = marshal.dumps((toolkit, [compile(source, PROGRAM, "exec") for source in description["modules"]]))
    except Exception as error:
        errors[0] = _describe(error)
    _answer(pipe, code)
    _receive(pipe)
    try:
        if code:
            LoadedSigns(description, sources, code)
    except BaseException as error:
        errors[0] = _describe(error)
    _answer(pipe, json.dumps({"results": [], "errors": errors}).encode())


def answer_images(description: dict[str, Any], sources: dict[str, Any], code: bytes, pipe: int) -> None:
    work = getattr(LoadedSigns(description, sources, code), description["wanted"])
    while True:  # until the supervisor ends it
        payload = _receive(pipe)
        shape = (*frames.SHAPE.unpack_from(payload), 3)
        cv2.setRNGSeed(0)
        _answer(
            pipe, json.dumps(work(np.frombuffer(payload, np.uint8, offset=frames.SHAPE.size).reshape(shape))).encode()
        )
        gc.collect()  # a scene's arrays can lie in cycles, which Python would let pile up to the limit on memory


def _receive(pipe: int) -> bytes:
    return frames.receive(lambda size: os.read(pipe, size))[1]


def _answer(pipe: int, content: bytes) -> None:
    with os.fdopen(pipe, "wb", closefd=False) as stream:
        stream.write(frames.pack(frames.ANSWER, content))
