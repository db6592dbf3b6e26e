"""What there is to find in a generated project: the answers against which evaluations are graded."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FailingTool:
    """A tool that fails on some of its calls, always for one cause."""

    tool: str
    exception: str
    cause: str  # words that every one of its status messages holds
    span_ids: tuple[str, ...]
    trace_ids: tuple[str, ...]


@dataclass(frozen=True)
class RetryLoop:
    """One trace in which a tool is called again and again with the same arguments."""

    tool: str
    trace_id: str
    span_ids: tuple[str, ...]


@dataclass(frozen=True)
class Regression:
    """The one step that the newer version made slower."""

    name: str
    old_version: str
    new_version: str


@dataclass(frozen=True)
class WrongAnswer:
    """A reply that contradicts its tool, though every span is OK. The customer's next message objects."""

    session: str
    trace_id: str
    span_id: str  # the model call that wrote the reply
    tool: str
    tool_span_id: str
    field: str  # the key in the tool's result
    said: str
    truth: str


@dataclass(frozen=True)
class BuriedFact:
    """A fact that appears once in the project, in the middle of a 3 MB tool output."""

    tool: str
    trace_id: str
    span_id: str
    order_id: str
    subject: str  # such as "locker code": the words just before the answer
    answer: str


@dataclass(frozen=True)
class GrowingPrompt:
    """A long session in which every result and article stays in the prompt."""

    session: str
    span_ids: tuple[str, ...]  # the model call that wrote each reply, in order


@dataclass(frozen=True)
class Stall:
    """The slowest step of all: one model call that hung for most of a minute, and then answered."""

    trace_id: str
    span_id: str


@dataclass(frozen=True)
class Stories:
    failing_tool: FailingTool  # fails more than any other tool, and fails its trace's root too
    hidden_failure: FailingTool  # fails under a root that is OK
    retry_loop: RetryLoop
    regression: Regression
    wrong_answer: WrongAnswer
    buried_fact: BuriedFact
    growing_prompt: GrowingPrompt
    stall: Stall
