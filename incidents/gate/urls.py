from django.urls import path

from accounts.access import allow
from accounts.roles import ANY_ROLE, EDITORS
from incidents.gate import views

urlpatterns = [
    path("datasets/<int:dataset_id>/gate/", views.gate_page, name="gate"),
    path("api/v1/gate", allow(GET=ANY_ROLE)(views.Gate.as_view())),
    path(
        "api/v1/datasets/<int:dataset_id>/gate/<str:action>",
        allow(POST=EDITORS)(views.GateActions.as_view()),
    ),
]
