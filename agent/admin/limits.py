"""The admin page for the assistant's limits, each shown with the default that it would otherwise have."""

from typing import Any

from django import forms
from django.contrib import admin

from agent import tools
from agent.context.limits import derive
from agent.llm.choice import problem_with
from agent.models import LimitSet

SAMPLE_WINDOWS = {"8k": 8_192, "32k": 32_000, "200k": 200_000}
EXPLAINED = (
    "A change applies from the next turn, with no restart, and each turn records what it ran under. An empty "
    "limit takes the value set for every project, or else a default derived from the model's window. "
    "A request's room is the window less the reply reserve."
)


class LimitSetForm(forms.ModelForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name, field in self.fields.items():
            if isinstance(field, forms.IntegerField):
                field.help_text = f"{field.help_text} {_default(name)}"

    def clean_tools(self) -> str:
        names = tools.chosen_names(self.cleaned_data["tools"])
        if unknown := [name for name in names if name not in tools.TOOLS]:
            raise forms.ValidationError(
                f"There is no tool {unknown[0]}. The tools are {', '.join(tools.TOOLS)}."
            )
        return ", ".join(names)

    def clean_subagent_model(self) -> str:
        if problem := problem_with(self.cleaned_data["subagent_model"]):
            raise forms.ValidationError(problem)
        return str(self.cleaned_data["subagent_model"])


def _default(name: str) -> str:
    values = {label: getattr(derive(window), name) for label, window in SAMPLE_WINDOWS.items()}
    if len(set(values.values())) == 1:
        return f"Default: {values['8k']:,}."
    return "Default: " + ", ".join(f"{value:,} at {label}" for label, value in values.items()) + "."


@admin.register(LimitSet)
class LimitSetAdmin(admin.ModelAdmin):
    form = LimitSetForm
    list_display = ["__str__", "changed"]
    list_select_related = ["project"]
    fieldsets = [
        (None, {"fields": ["project"], "description": EXPLAINED}),
        (
            "Previews and results",
            {"fields": ["cell_chars", "preview_rows", "preview_tokens", "result_tokens"]},
        ),
        ("The context", {"fields": ["high_mark", "low_mark", "reply_tokens", "recall_tokens"]}),
        (
            "Handles, jq and grep",
            {
                "fields": [
                    "handle_threshold",
                    "handle_megabytes",
                    "quota_megabytes",
                    "jq_seconds",
                    "jq_megabytes",
                ]
            },
        ),
        ("Turns", {"fields": ["turn_steps", "turn_tokens", "turns_per_user", "stall_seconds", "tools"]}),
        (
            "Sub-agents",
            {
                "fields": [
                    *("subagent_count", "subagent_depth", "subagent_steps", "subagent_tokens"),
                    *("finding_tokens", "subagent_model", "confirm_tokens", "classify_spans"),
                ]
            },
        ),
    ]

    @admin.display(description="set")
    def changed(self, limits: LimitSet) -> str:
        fields = {field.name: field.verbose_name for field in limits._meta.fields}
        return ", ".join(f"{fields[name]} {value}" for name, value in limits.chosen().items()) or "nothing"
