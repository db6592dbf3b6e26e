"""The explorer's addresses."""

from django.urls import path
from django.views.generic import TemplateView

soon = TemplateView.as_view(template_name="base.html")
urlpatterns = [
    path("", soon, name="home"),
    path("p/<str:slug>/", soon, name="overview"),
    *[path(f"p/<str:slug>/{n}/", soon, name=n) for n in ("findings", "spans", "traces", "sessions", "upload")],
    path("p/<str:slug>/spans/<str:span_id>/", soon, name="span"),
    path("p/<str:slug>/traces/<str:trace_id>/", soon, name="trace"),
]
