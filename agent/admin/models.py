"""Admin pages for models: their keys, a test of the connection, and the windows learned from refusals."""

import time
from typing import Any
from urllib.parse import urlsplit

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.decorators import method_decorator
from django.views.decorators.debug import sensitive_post_parameters

from agent.context.events import Item
from agent.llm import choice
from agent.llm.exchange import Request
from agent.llm.failures import ModelFailure
from agent.models import LanguageModel, LearnedWindow

TEST_SECONDS = 20


class LanguageModelForm(forms.ModelForm):
    api_key = forms.RegexField(
        r"^[!-~]+\Z",
        label="API key",
        required=False,
        strip=True,
        max_length=2_000,
        widget=forms.PasswordInput(attrs={"autocomplete": "new-password"}),
        error_messages={"invalid": "A key has no spaces and no characters outside ASCII."},
        help_text="Stored encrypted and never shown again. Empty keeps the stored key; with none stored, the "
        "provider's usual environment variable is used.",
    )
    forget_key = forms.BooleanField(label="Forget the stored key", required=False)

    class Meta:
        model = LanguageModel
        fields = ["name", "model", "base_url", "api_key", "forget_key", "context_window", "is_default"]

    def clean_model(self) -> str:
        model: str = self.cleaned_data["model"]
        if model != "local" and not all(model.partition(":")):
            raise forms.ValidationError("Write provider:name, such as openai:gpt-6.1-sol, or local.")
        return model

    def clean_base_url(self) -> str:
        address: str = self.cleaned_data["base_url"]
        try:
            _ = urlsplit(address).port
        except ValueError as error:
            raise forms.ValidationError(f"{error}. Use an address like http://host:port/v1.") from None
        return address

    def save(self, commit: bool = True) -> Any:
        if self.cleaned_data["api_key"] or self.cleaned_data["forget_key"] or self._has_moved():
            self.instance.seal_key(self.cleaned_data["api_key"])
        return super().save(commit)

    def _has_moved(self) -> bool:
        """A stored key is never sent to a server other than the one that it was entered for."""
        before, now = (choice.Choice(values.get("model", "")) for values in (self.initial, self.cleaned_data))
        return "base_url" in self.changed_data or before.provider != now.provider


@admin.register(LanguageModel)
@method_decorator(sensitive_post_parameters("api_key"), name="changeform_view")
class LanguageModelAdmin(admin.ModelAdmin):
    form = LanguageModelForm
    list_display = ["name", "model", "base_url", "has_key", "context_window", "is_default"]
    actions = ["test_connection"]

    @admin.display(boolean=True, description="key stored")
    def has_key(self, model: LanguageModel) -> bool:
        return bool(model.sealed_key)

    @admin.action(description="Test connection", permissions=["change"])
    def test_connection(self, request: HttpRequest, selected: QuerySet[LanguageModel]) -> None:
        for model in selected:
            try:
                self.message_user(request, f"{model}: {_ping(choice.choose(model.name))}", messages.SUCCESS)
            except ModelFailure as failure:
                self.message_user(request, f"{model}: {failure}", messages.ERROR)


def _ping(chosen: choice.Choice) -> str:
    from agent.llm import client

    began = time.monotonic()

    def give_up_late(news: str = "") -> None:
        if time.monotonic() - began > TEST_SECONDS:
            raise ModelFailure(f"There was no answer in {TEST_SECONDS} s. {news}")

    endpoint = choice.reach(chosen, give_up_late)
    request = Request(
        "Reply with the word OK.", (Item("question", "question", "Are you there?"),), max_tokens=64
    )
    client.complete(endpoint, request, check=give_up_late)
    return (
        f"answered in {time.monotonic() - began:.1f} s. Its window is {choice.window_of(endpoint):,} tokens."
    )


@admin.register(LearnedWindow)
class LearnedWindowAdmin(admin.ModelAdmin):
    """Deleting one makes the configured window apply again."""

    list_display = ["model", "base_url", "configured", "window", "expires"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: LearnedWindow | None = None) -> bool:
        return False
