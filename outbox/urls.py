from django.urls import path

from outbox import link_mail, views

CHANNEL = "settings/channels/<int:channel_id>"

urlpatterns = [
    path("sign-in/reset/", link_mail.ask_for_reset, name="password-reset"),
    path("settings/people/<int:user_id>/mail/", link_mail.invite_by_mail, name="person-mail"),
    path("settings/site/", views.edit_site, name="site"),
    path("settings/channels/new/<str:medium>/", views.edit_channel, name="channel-new"),
    path(f"{CHANNEL}/", views.edit_channel, name="channel"),
    path(f"{CHANNEL}/test/", views.send_test, name="channel-test"),
    path(f"{CHANNEL}/retry/", views.retry_channel, name="channel-retry"),
    path(f"{CHANNEL}/release/", views.release_channel, name="channel-release"),
    path(f"{CHANNEL}/delete/", views.delete_channel, name="channel-delete"),
]
