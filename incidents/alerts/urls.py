from django.urls import path

from incidents.alerts import views

urlpatterns = [
    path("settings/alerts/", views.alert_settings, name="alerts"),
    path("settings/alerts/owners/new/", views.add_owner, name="owner-new"),
    path("settings/alerts/owners/<int:team_id>/", views.edit_route, name="route"),
    path("following/", views.following, name="following"),
    path("following/<int:dataset_id>/", views.follow, name="follow"),
    path("unsubscribe/<str:token>/", views.unsubscribe, name="unsubscribe"),
]
