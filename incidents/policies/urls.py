from django.urls import path

from accounts.access import allow
from accounts.roles import EDITORS, READERS
from incidents.policies import api, trials_api, views

readable, writable = allow(GET=READERS), allow(POST=EDITORS)
both = allow(GET=READERS, POST=EDITORS)

urlpatterns = [
    path("policies/", views.policy_list, name="policies"),
    path("policies/new/", views.edit_policy, name="policy-new"),
    path("policies/controls/", views.change_controls, name="policy-controls"),
    path("policies/<int:policy_id>/", views.policy_page, name="policy"),
    path("policies/<int:policy_id>/edit/", views.edit_policy, name="policy-edit"),
    path("policies/<int:policy_id>/simulation/", views.simulation_page, name="policy-simulation"),
    path("policies/decisions/", views.decision_list, name="decisions"),
    path("policies/decisions/<int:decision_id>/", views.decision_page, name="decision"),
    path("policies/actions/<int:action_id>/<str:word>/", views.answer, name="action-answer"),
    path("runs/<uuid:run_id>/actions/new/", views.request_action, name="run-action"),
    path("incidents/<int:incident_id>/actions/new/", views.request_action, name="incident-action"),
    path("settings/airflow/new/", views.edit_airflow, name="airflow-new"),
    path("settings/airflow/<int:airflow_id>/", views.edit_airflow, name="airflow"),
    path("api/v1/policies", readable(api.PolicyList.as_view())),
    path("api/v1/policies/controls", both(api.PolicyControls.as_view())),
    path("api/v1/policies/<int:policy_id>", both(api.PolicyDetail.as_view())),
    path(
        "api/v1/policies/<int:policy_id>/simulation",
        readable(trials_api.PolicySimulation.as_view()),
    ),
    path("api/v1/simulations", writable(trials_api.Simulations.as_view())),
    path("api/v1/drills", writable(trials_api.Drills.as_view())),
    path("api/v1/decisions", readable(api.DecisionList.as_view())),
    path("api/v1/decisions/<int:decision_id>", readable(api.DecisionDetail.as_view())),
    path("api/v1/actions/<int:action_id>/<str:word>", writable(api.Answer.as_view())),
    path("api/v1/runs/<uuid:run_id>/actions", writable(api.RequestedAction.as_view())),
    path("api/v1/incidents/<int:incident_id>/actions", writable(api.RequestedAction.as_view())),
]
