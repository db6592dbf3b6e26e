import json

import pytest

from agent.context.limits import Limits
from agent.models import Assistant, ContextTemplate, LanguageModel, LimitSet
from tests.support.pure_host import manager

MODELS, TEMPLATES, LIMITS = (
    f"/admin/agent/{name}/" for name in ("languagemodel", "contexttemplate", "limitset")
)
SAVED = {"name": "main", "model": "openai:large", "base_url": ""}


def errors(response):
    assert response.status_code == 200
    return response.context["adminform"].form.errors.as_text()


@pytest.mark.parametrize(
    ("change", "key"),
    [
        ({"model": "openai:small"}, "sk-secret"),
        ({"model": "anthropic:large"}, ""),
        ({"base_url": "http://127.0.0.1:9/v1"}, ""),
        ({"model": "anthropic:large", "api_key": "sk-other"}, "sk-other"),
        ({"forget_key": "on"}, ""),
    ],
)
def test_a_stored_key_is_kept_only_for_the_server_that_it_was_entered_for(admin_client, change, key):
    admin_client.post(f"{MODELS}add/", SAVED | {"api_key": "sk-secret"})
    assert (
        admin_client.post(f"{MODELS}{LanguageModel.objects.get().id}/change/", SAVED | change).status_code
        == 302
    )
    assert LanguageModel.objects.get().unsealed_key() == key


@pytest.mark.parametrize("address", ["http://[::1/v1", "http://localhost:port/v1", "localhost:8000"])
def test_a_base_url_that_is_no_address_is_refused(admin_client, address):
    assert "Use an address like" in errors(admin_client.post(f"{MODELS}add/", SAVED | {"base_url": address}))


def test_only_one_model_is_the_default(admin_client):
    for name in ("first", "second"):
        admin_client.post(f"{MODELS}add/", SAVED | {"name": name, "is_default": "on"})
    assert LanguageModel.objects.get(is_default=True).name == "second"


def add_template(admin_client, *managers):
    return admin_client.post(f"{TEMPLATES}add/", {"name": "mine", "hooks": json.dumps({"pre_llm": managers})})


def test_a_template_that_cannot_run_is_refused_by_its_field(admin_client):
    assert "hooks.pre_llm[0].type" in errors(add_template(admin_client, manager("Nope")))


def test_text_that_postgres_cannot_hold_is_replaced_in_a_template(admin_client):
    add_template(admin_client, manager("AutoCompactManager", summarization_system_prompt="a\0b\ud800"))
    [stored] = ContextTemplate.objects.get(name="mine").hooks["pre_llm"]
    assert stored["config"]["summarization_system_prompt"] == "a\ufffdb\ufffd"


def test_the_default_template_cannot_be_deleted_or_renamed(admin_client):
    default, _ = ContextTemplate.objects.get_or_create(name="default")
    assert admin_client.post(f"{TEMPLATES}{default.id}/delete/", {"post": "yes"}).status_code == 403
    changed = {"name": "other", "description": "Ours.", "hooks": "{}"}
    admin_client.post(f"{TEMPLATES}{default.id}/change/", changed)
    assert ContextTemplate.objects.get(name="default").description == "Ours."


def test_an_assistant_needs_a_model_that_can_be_found(admin_client):
    added = admin_client.post("/admin/agent/assistant/add/", {"name": "a", "model": "nowhere"})
    assert "is no model in admin" in errors(added) and not Assistant.objects.exists()


@pytest.mark.parametrize(
    ("values", "problem"),
    [
        ({"high_mark": 40}, "must be below the high mark"),
        ({"tools": "jq, shell"}, "There is no tool shell"),
        ({"subagent_model": "nowhere"}, "is no model in admin"),
    ],
)
def test_limits_that_cannot_work_are_refused(admin_client, values, problem):
    assert problem in errors(admin_client.post(f"{LIMITS}add/", values))


def test_there_is_one_set_of_limits_for_every_project(admin_client):
    assert admin_client.post(f"{LIMITS}add/", {"turn_steps": 5}).status_code == 302
    assert "exist already" in errors(admin_client.post(f"{LIMITS}add/", {"turn_steps": 6}))
    assert LimitSet.chosen_for(None) == {"turn_steps": 5}


def test_every_limit_can_be_set(admin_client):
    offered = set(admin_client.get(f"{LIMITS}add/").context["adminform"].form.fields)
    assert offered - {"project"} == set(Limits.__dataclass_fields__) - {"window"}
