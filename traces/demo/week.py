"""A week of the agent's sessions: mostly routine, with the stories among them."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from random import Random
from typing import Any

from opentelemetry.trace import Span

from traces.demo import shop, stories, troubles
from traces.demo.agent import Fault, Session, Turn
from traces.demo.recorder import Recorder, span_id, trace_id

DAY_NS = 86_400 * 10**9
DAYS = 7
LAST_SESSION_NS = 8 * 60 * 10**9  # how long before the end it starts
CUSTOMERS = 120
RELEASE = 0.55  # the share of sessions that the old version serves
FAILS_EVERY = 3
HIDDEN_FAILS_EVERY = 9
BETWEEN_TURNS_MS = 45_000


class Week:
    def __init__(self, seed: int) -> None:
        self.random = random = Random(seed)
        self.fault, self.hidden_fault = random.choice(troubles.FAULTS), random.choice(troubles.HIDDEN_FAULTS)
        versions = random.choice(troubles.VERSIONS)
        self.regression = stories.Regression(random.choice(troubles.SLOWED_STEPS), *versions)
        self.slowdown = random.uniform(3.5, 6)
        self.recorder = Recorder(random, versions)
        self.calls = {self.fault: 0, self.hidden_fault: 0}
        self.failures: dict[Fault, list[Span]] = {self.fault: [], self.hidden_fault: []}

    def play(self, traces: int, end_ns: int) -> stories.Stories:
        """Record exactly this many traces."""
        long_turns = self.random.randint(18, 24)
        special: dict[str, Callable[[Session], Any]] = {
            "retry_loop": self._retry_loop,
            "wrong_answer": self._wrong_answer,
            "buried_fact": self._buried_fact,
            "stall": self._stall,
            "growing_prompt": lambda session: self._growing_prompt(session, long_turns),
        }
        plan: list[int | str] = list(self._session_lengths(traces - long_turns - 5))  # the other four take 5
        for name in special:
            plan.insert(self.random.randrange(len(plan) * 9 // 10), name)
        told = {}
        for place, (part, before_end) in enumerate(zip(plan, self._starts(len(plan)), strict=True)):
            self.recorder.now_ns = end_ns - before_end
            if place >= len(plan) * RELEASE:
                self.recorder.version = self.regression.new_version
            session = Session(f"session-{1001 + place}", f"user-{self.random.randint(1, CUSTOMERS)}")
            if isinstance(part, str):
                told[part] = special[part](session)
            else:
                self._routine(session, part)
        return stories.Stories(
            self._failing(self.fault), self._failing(self.hidden_fault), regression=self.regression, **told
        )

    def _session_lengths(self, turns: int) -> Iterator[int]:
        while turns > 0:
            length = min(turns, self.random.choice((1, 1, 1, 2, 2, 3)))
            turns -= length
            yield length

    def _starts(self, sessions: int) -> list[int]:
        """How long before the end each session starts, earliest first, busier by day than by night."""
        starts = [LAST_SESSION_NS]
        while len(starts) < sessions:
            days = self.random.uniform(0.01, DAYS)
            if self.random.random() < 0.6 + 0.4 * math.cos(2 * math.pi * days):
                starts.append(round(days * DAY_NS))
        return sorted(starts, reverse=True)

    def _routine(self, session: Session, turns: int) -> None:
        for topic in self.random.choices(shop.TOPICS, [topic.weight for topic in shop.TOPICS], k=turns):
            if not self.failures[self.fault][1:]:  # however few the traces, the fault has to show
                topic = self.random.choice((topic, shop.topic_using(self.fault.tool)))
            case = shop.new_case(self.random, session.user)
            with self._turn(session, topic, case) as turn:
                if all(self._works(turn, tool, case) for tool in topic.tools):
                    for tool in topic.afterwards:
                        fault = self._due(self.hidden_fault, tool, HIDDEN_FAILS_EVERY)
                        self._note(fault, turn.run(tool, case, fault)[0])
                    turn.reply(self._say(topic.replies, case))

    def _works(self, turn: Turn, tool: str, case: shop.Case) -> bool:
        fault = self._due(self.fault, tool, FAILS_EVERY)
        self._note(fault, turn.use(tool, case, fault))
        if fault:
            turn.give_up(tool)
        return fault is None

    def _due(self, fault: Fault, tool: str, every: int) -> Fault | None:
        """The fault, if this call is to suffer it. The hidden one stays well behind the main one."""
        if tool != fault.tool:
            return None
        self.calls[fault] += 1
        failed = len(self.failures[fault])
        if fault is self.hidden_fault and 2 * (failed + 1) > len(self.failures[self.fault]):
            return None
        return fault if self.calls[fault] > failed * every else None

    def _note(self, fault: Fault | None, span: Span) -> None:
        if fault:
            self.failures[fault].append(span)

    def _failing(self, fault: Fault) -> stories.FailingTool:
        spans = self.failures[fault]
        return stories.FailingTool(
            fault.tool,
            fault.exception,
            fault.keyword,
            tuple(map(span_id, spans)),
            tuple(map(trace_id, spans)),
        )

    def _retry_loop(self, session: Session) -> stories.RetryLoop:
        tool, case = self.random.choice(troubles.LOOPING_TOOLS), shop.new_case(self.random, session.user)
        topic = shop.topic_using(tool)
        with self._turn(session, topic, case) as turn:
            for earlier in topic.tools[: topic.tools.index(tool)]:
                turn.use(earlier, case)
            calls = [
                turn.use(tool, case, result=troubles.NOT_READY) for _ in range(self.random.randint(9, 19))
            ]
            turn.reply("Sorry for the wait. Our system is still working on that: please ask me again later.")
        return stories.RetryLoop(tool, trace_id(turn.root), tuple(map(span_id, calls)))

    def _wrong_answer(self, session: Session) -> stories.WrongAnswer:
        topic = self.random.choice([topic for topic in shop.TOPICS if topic.fact])
        case = other = shop.new_case(self.random, session.user)
        while other[topic.fact] == case[topic.fact]:
            other = shop.new_case(self.random, session.user)
        said, truth = str(other[topic.fact]), str(case[topic.fact])
        with self._turn(session, topic, case) as turn:
            calls = [turn.use(tool, case) for tool in topic.tools]
            reply = turn.reply(self._say(topic.replies, case | {topic.fact: said}))
        objection = f"That's wrong. You told me {said}, but your own website says something else."
        with self._asked(session, topic.name, objection) as next_turn:
            next_turn.reply(
                "I'm sorry for the confusion. I have asked a colleague to check and write to you."
            )
        return stories.WrongAnswer(
            session=session.id,
            trace_id=trace_id(reply),
            span_id=span_id(reply),
            tool=topic.tools[-1],
            tool_span_id=span_id(calls[-1]),
            field=topic.fact,
            said=said,
            truth=truth,
        )

    def _buried_fact(self, session: Session) -> stories.BuriedFact:
        case, tool = shop.new_case(self.random, session.user), "export_depot_log"
        subject, note = self.random.choice(list(troubles.SECRETS.items()))
        answer = f"{''.join(self.random.sample('HJKMNPQRVWXZ', 2))}-{self.random.randint(1000, 9999)}"
        log = troubles.depot_log(self.random, case["order_id"], note.format(answer))
        question = f"Order {case['order_id']} is two weeks late. What happened to it at the depot?"
        with self._asked(session, "delivery", question) as turn:
            turn.use("lookup_order", case)
            export = turn.use(tool, case, result=log)
            turn.reply(
                "I looked at the depot's log, but I can't see your parcel in the part that I could read."
            )
        return stories.BuriedFact(tool, trace_id(export), span_id(export), case["order_id"], subject, answer)

    def _stall(self, session: Session) -> stories.Stall:
        topic, case = shop.topic_using("get_points_balance"), shop.new_case(self.random, session.user)
        with self._turn(session, topic, case) as turn:
            turn.use(topic.tools[0], case)
            turn.slowed["write_reply"] = 45
            reply = turn.reply(self._say(topic.replies, case))
        return stories.Stall(trace_id(reply), span_id(reply))

    def _growing_prompt(self, session: Session, turns: int) -> stories.GrowingPrompt:
        replies = []
        for topic in self.random.choices([t for t in shop.TOPICS if t.article and not t.tools], k=turns):
            case = shop.new_case(self.random, session.user)
            with self._turn(session, topic, case) as turn:
                replies.append(turn.reply(self._say(topic.replies, case)))
            session.history = turn.messages
        return stories.GrowingPrompt(session.id, tuple(map(span_id, replies)))

    @contextmanager
    def _turn(self, session: Session, topic: shop.Topic, case: shop.Case) -> Iterator[Turn]:
        with self._asked(session, topic.name, self._say(topic.questions, case)) as turn:
            if topic.article:
                turn.search(topic.article)
            yield turn

    @contextmanager
    def _asked(self, session: Session, topic: str, question: str) -> Iterator[Turn]:
        is_new = self.recorder.version == self.regression.new_version
        slowed = {self.regression.name: self.slowdown} if is_new else {}
        attributes = {"session.id": session.id, "user.id": session.user, "input.value": question}
        with self.recorder.span("support_agent", "AGENT", attributes) as root:
            turn = Turn(self.recorder, session, root, question, slowed)
            turn.route(topic)
            yield turn
        self.recorder.wait(BETWEEN_TURNS_MS)

    def _say(self, choices: tuple[str, ...], case: shop.Case) -> str:
        return self.random.choice(choices).format(**case)
