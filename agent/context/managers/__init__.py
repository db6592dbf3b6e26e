"""The managers that a template can name."""

from agent.context.managers.base import Manager
from agent.context.managers.deduplication import DeduplicationManager
from agent.context.managers.pruning import PruningManager
from agent.context.managers.recall import RecallManager
from agent.context.managers.sliding_window import SlidingWindowManager
from agent.context.managers.summaries import AutoCompactManager, SummarizationManager
from agent.context.managers.truncation import ToolsOutputTruncateManager

__all__ = ["MANAGERS", "Manager", "register"]

MANAGERS: dict[str, type[Manager]] = {}


def register(manager: type[Manager]) -> type[Manager]:
    """Lets templates name this class as a `type`."""
    MANAGERS[manager.__name__] = manager
    return manager


register(PruningManager)
register(DeduplicationManager)
register(RecallManager)
register(SlidingWindowManager)
register(SummarizationManager)
register(AutoCompactManager)
register(ToolsOutputTruncateManager)
