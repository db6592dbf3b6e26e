"""The addresses below one conversation."""

from django.http import HttpResponse
from django.urls import path

urlpatterns = [
    path("", lambda request, **ids: HttpResponse(), name="conversation"),
    path("calls/<int:call_id>/", lambda request, **ids: HttpResponse(), name="model-call"),
]
