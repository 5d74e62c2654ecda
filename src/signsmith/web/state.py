"""What one server holds: its folders, its model, its assistant and the runs that it started."""

from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Request

from signsmith.assistant.assistant import Assistant
from signsmith.assistant.settings import DEFAULTS, AssistantSettings
from signsmith.errors import InputError, RunFailure
from signsmith.runs.folder import model_path
from signsmith.sandbox.settings import SandboxSettings
from signsmith.web.launcher import Launcher
from signsmith.web.live_model import LiveModel, LoadedModel


class AppState(ExitStack):
    """A context manager. `data` holds the cohorts and studies that may be named; by default `runs` does."""

    def __init__(
        self,
        runs: Path,
        *,
        data: Path | None = None,
        model: Path | None = None,
        index: Path | None = None,
        assistant: AssistantSettings = DEFAULTS,
        sandbox: SandboxSettings | None = None,
    ) -> None:
        super().__init__()
        self.runs, self.data, self.index = runs.resolve(), (data or runs).resolve(), index
        for folder in (self.runs, self.data):
            if not folder.is_dir():
                raise InputError(f"{folder} is not a folder. Name the one that holds your runs, or your cohorts.")
        if index is None and assistant.models:
            raise InputError("A language model answers from an index. Name one with --index.")
        self.sandbox = sandbox or SandboxSettings()
        model = model or (self.runs if model_path(self.runs).exists() else None)
        with ExitStack() as stack:
            self._assistant = stack.enter_context(Assistant(index, assistant)) if index else None
            self._model = LiveModel(model.absolute(), self.sandbox) if model else None
            if self._model:
                stack.callback(self._model.close)
            self.launcher = Launcher(self.runs, self.data, self.sandbox.kind)
            stack.callback(self.launcher.close)
            self.push(stack.pop_all())

    def model(self) -> AbstractContextManager[LoadedModel]:
        if self._model is None:
            raise RunFailure("No model is being served. Start signsmith serve with --model RUN.")
        return self._model.current()

    @property
    def assistant(self) -> Assistant:
        if self._assistant is None:
            raise RunFailure("No literature is being served. Start signsmith serve with --index INDEX.")
        return self._assistant


async def _state(request: Request) -> AppState:
    return request.app.state.shared


State = Annotated[AppState, Depends(_state)]
