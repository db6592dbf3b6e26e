"""A project's retention period covers its conversations."""

from datetime import timedelta

import pytest
from django.utils import timezone

from agent import tasks
from agent.models import Conversation, Run
from traces.models import Project


@pytest.mark.parametrize(("status", "is_kept"), [("running", True), ("needs_confirmation", False)])
def test_an_old_conversation_is_kept_only_while_a_turn_is_at_work(chat, status, is_kept):
    chat.ask("Hello", "Done.")
    Run.objects.update(status=status)
    Project.objects.update(retention_days=7)
    Conversation.objects.update(updated=timezone.now() - timedelta(days=8))

    tasks.delete_expired_conversations()

    assert Conversation.objects.exists() == is_kept
