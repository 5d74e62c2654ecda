"""The author that is a language model."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from signsmith.agents import prompting
from signsmith.agents.providers.base import Completion, estimate_tokens
from signsmith.agents.providers.limits import NoRoom
from signsmith.agents.replies.markup import starts_in_reasoning
from signsmith.agents.replies.programs import breaks_off, has_signs, read_programs
from signsmith.agents.replies.queries import read_queries
from signsmith.agents.spending import Caller
from signsmith.agents.steps import step_name
from signsmith.agents.turns import Turn
from signsmith.errors import RunFailure

LONGEST_QUERIES_REPLY = 32_000  # tokens, nearly all of them for a model's reasoning
PROGRAM_TOKENS = 4000  # until a search has seen how much its model writes


class LanguageModelAuthor:
    def __init__(self, caller: Caller, seconds_per_image: float, must_deliver: bool = True) -> None:
        """A search that `must_deliver` does not end empty for want of tokens: it fails, and can be resumed."""
        self._caller, self._seconds, self._must_deliver = caller, seconds_per_image, must_deliver

    def queries(self, turn: Turn) -> list[str]:
        prompt, bits = prompting.queries_prompt(turn), prompting.new_feedback_bits(turn)
        step, system = turn.step("queries"), prompting.system_prompt()
        with self._resumably(turn):
            if not self._caller.recorded(step):  # they are of no use without room for a program afterwards
                self._caller.room(system, prompting.programs_prompt(turn, self._seconds), sum(self._sizes(turn)))
            reply = self._caller.ask(step, system, prompt, bits, longest=LONGEST_QUERIES_REPLY)
        return read_queries(self._text(reply, turn), reply.stop != "complete") or [turn.brief.task]

    def programs(self, turn: Turn) -> list[str]:
        with self._resumably(turn):
            reply = self._ask_for_programs(turn)
            programs = self._programs(reply, turn)
            if reply.stop == "cut" and not programs and not self._may_do_better(turn):
                raise NoRoom(
                    f"The author's reply was cut at {reply.output_tokens:,} tokens, thinking included, before any "
                    f"sign was finished. {self._caller.remedy(turn.step('programs'))}"
                )
        # An example or a helper in a block of its own must not take the place of a program.
        return programs if len(programs) <= turn.brief.programs else sorted(programs, key=has_signs, reverse=True)

    def _ask_for_programs(self, turn: Turn) -> Completion:
        """For as many as there is room for."""
        step, system, (thinking, each) = turn.step("programs"), prompting.system_prompt(), self._sizes(turn)
        recorded = self._caller.recorded(step)
        if recorded and (recorded.stop != "cut" or self._programs(recorded, turn)):
            return recorded
        lapse = self._lapse(turn)
        # Feedback is counted once, in the first message that carries it.
        bits = 0 if turn.brief.grounded else prompting.new_feedback_bits(turn)
        room = partial(
            self._caller.room, system, prompting.programs_prompt(turn, self._seconds, lapse), thinking + each
        )
        while True:
            count = max(1, min(turn.brief.programs, ((planned := room()) - thinking) // each))
            prompt = prompting.programs_prompt(turn, self._seconds, lapse, count)
            try:
                return self._caller.ask(step, system, prompt, bits, shortest=thinking + count * each, again=True)
            except NoRoom:
                if room() == planned:  # or else the server has just named its limit
                    raise

    def _lapse(self, turn: Turn) -> str:
        """What the author must be told of its last reply."""
        if not (last := self._earlier(turn, turn.round - 1)):
            return ""
        return "cut" if last.stop == "cut" or breaks_off(last.text) else "" if self._programs(last, turn) else "empty"

    def _sizes(self, turn: Turn) -> tuple[int, int]:
        """The tokens to expect of a reply's thinking, and of each of its programs, going by the last round's."""
        if not (last := self._earlier(turn, turn.round - 1)) or not (programs := self._programs(last, turn)):
            return 0, PROGRAM_TOKENS
        written = min(sum(map(estimate_tokens, programs)), last.output_tokens)
        thinking = last.output_tokens - written if last.stop == "complete" else 0  # a cut reply has a lost tail too
        return thinking, max(1, (last.output_tokens - thinking) // len(programs))

    def _may_do_better(self, turn: Turn) -> bool:
        """After a reply that was cut with nothing in it, whether the next round's is worth buying."""
        last = self._earlier(turn, turn.round - 1)
        is_second = last and last.stop == "cut" and not self._programs(last, turn)
        return not (is_second or turn.round == turn.brief.rounds or self._caller.filled_cap(turn.step("programs")))

    def _earlier(self, turn: Turn, round_number: int, job: str = "programs") -> Completion | None:
        return self._caller.recorded(step_name(turn.brief.search, round_number, job))

    def _programs(self, reply: Completion, turn: Turn) -> list[str]:
        return read_programs(self._text(reply, turn), reply.stop != "complete")

    def _text(self, reply: Completion, turn: Turn) -> str:
        """Where the chat template opens the reasoning, a reply that is cut within it has no tag at all."""
        if reply.stop == "complete":
            return reply.text
        rounds = range(1, turn.round + 1)
        earlier = (self._earlier(turn, number, job) for number in rounds for job in ("queries", "programs"))
        is_opened = any(each and starts_in_reasoning(each.text) for each in earlier)
        return "" if reply.stop == "refused" or (is_opened and not starts_in_reasoning(reply.text)) else reply.text

    @contextmanager
    def _resumably(self, turn: Turn) -> Iterator[None]:
        try:
            yield
        except NoRoom as reason:
            has_model = any(each.trial.feedback and each.trial.feedback.status == "ok" for each in turn.history)
            if has_model or not self._must_deliver:
                raise
            raise RunFailure(f"{reason} The same command then resumes the run.") from None
