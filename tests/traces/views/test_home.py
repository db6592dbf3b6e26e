"""The home page lists a user's projects and makes new ones."""

from traces.models import Project


def test_only_a_members_projects_are_listed(visit, shop, client, project):
    Project.objects.create(name="Secret", slug="secret")
    assert [(each, totals.spans) for each, totals in client.get("/").context["listed"]] == [(project, 7)]


def test_a_new_project_opens_on_how_to_send_traces(visit, client):
    response = client.post("/projects/", {"name": "Café bot"}, follow=True)
    assert "No spans in Café bot yet" in response.text


def test_a_name_that_is_blank_or_somebody_elses_is_refused(visit, client):
    Project.objects.create(name="Secret", slug="secret")
    assert "needs a name" in client.post("/projects/", {"name": " "}, follow=True).text
    assert "not a member" in client.post("/projects/", {"name": "Secret"}, follow=True).text
