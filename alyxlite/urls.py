"""Every address that Django serves."""

from django.contrib import admin
from django.urls import include, path

from alyxlite.api import api

urlpatterns = [
    path("admin/", admin.site.urls),
    path("api/v1/", api.urls),
    path("", include("traces.views.account_urls")),
    path("", include("traces.views.urls")),
    path("", include("agent.views.urls")),
]
