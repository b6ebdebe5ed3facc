from django.urls import path

from accounts.views import people, sign_in, sso, tokens

urlpatterns = [
    path("sign-in/", sign_in.sign_in, name="sign-in"),
    path("sign-in/sso/", sso.begin, name="sso"),
    path("sign-in/sso/return/", sso.finish, name="sso-return"),
    path("sign-in/<str:secret>/", sign_in.sign_in_by_link, name="sign-in-link"),
    path("sign-out/", sign_in.sign_out, name="sign-out"),
    path("settings/password/", sign_in.set_password, name="password"),
    path("settings/people/", people.people, name="people"),
    path("settings/people/new/", people.edit_person, name="person-new"),
    path("settings/people/<int:user_id>/", people.edit_person, name="person"),
    path("settings/people/<int:user_id>/invite/", people.invite, name="person-invite"),
    path("settings/teams/new/", people.edit_team, name="team-new"),
    path("settings/teams/<int:team_id>/", people.edit_team, name="team"),
    path("settings/tokens/", tokens.tokens, name="tokens"),
    path("settings/tokens/<int:token_id>/revoke/", tokens.revoke, name="token-revoke"),
]
