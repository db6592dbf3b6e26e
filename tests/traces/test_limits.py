"""Limits, as an admin sets them."""

import pytest

from traces import limits
from traces.limits import MIB
from traces.models import IngestLimit

ADD = "/admin/traces/ingestlimit/add/"


def test_a_project_overrides_the_site_which_overrides_the_defaults(project, admin_client):
    admin_client.post(ADD, {"request_mib": 10, "span_mib": 4})
    admin_client.post(ADD, {"project": project.pk, "span_mib": 2})
    ours = limits.for_project(project.pk)
    assert (ours.request_bytes, ours.span_bytes, ours.upload_bytes) == (10 * MIB, 2 * MIB, 2048 * MIB)
    assert limits.for_project(None).span_bytes == 4 * MIB


@pytest.mark.parametrize(
    ("form", "message"), [({"depth": 5000}, "less than or equal to 64"), ({"depth": 50}, "already exist")]
)
def test_admin_refuses_a_limit_out_of_range_or_a_second_one_for_the_site(admin_client, form, message):
    IngestLimit.objects.create()
    assert message in admin_client.post(ADD, form).text
    assert IngestLimit.objects.count() == 1
