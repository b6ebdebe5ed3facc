import re
from contextlib import suppress
from typing import Any
from zoneinfo import available_timezones

import httpx
from django import forms
from django.conf import settings
from django.core.validators import validate_email
from django.utils import timezone

from accounts.encryption import WrongKey, seal, unseal
from outbox.addresses import is_link_local
from outbox.channels import pagerduty
from outbox.channels.webhook import signing_keys
from outbox.delivery import resend_standing
from outbox.models import Channel, Medium, Site
from outbox.pagers import remember_key

MAX_RECIPIENTS = 50
KEPT = "Left empty, the saved one is kept."


class ChannelForm(forms.ModelForm[Channel]):
    """Addresses and secrets go in, and never come out."""

    address = forms.CharField(required=False, max_length=4_000)
    secret = forms.CharField(required=False, max_length=400)

    class Meta:
        model = Channel
        fields = ["name", "address", "secret", "is_default", "takes_pages_only"]
        labels = {
            "is_default": "Default: gets what no owner's channel does",
            "takes_pages_only": "Pages only, and no ticket-level notices",
        }

    def __init__(self, *args: Any, keeps_secrets: bool = True, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.medium, self.saved = self.instance.medium, _unsealed(self.instance)
        self.kept = self.saved if keeps_secrets else ("", "")
        address, secret = self.fields["address"], self.fields["secret"]
        address.label, address.help_text = ADDRESSES[self.medium]
        if self.medium == Medium.EMAIL:
            self.initial["address"], self.kept = self.instance.shown_address, ("", "")
        if self.medium == Medium.PAGERDUTY:
            self.order_fields(["name", "secret"])
            del self.fields["takes_pages_only"]
        if self.medium in SECRETS:
            secret.label, secret.help_text = SECRETS[self.medium]
        else:
            del self.fields["secret"]
        for field, kept in zip((address, secret), self.kept, strict=True):
            field.widget.attrs["autocomplete"] = "off"
            field.help_text = f"{field.help_text} {KEPT if kept else ''}"

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        if Channel.objects.shared().filter(name__iexact=name).exclude(id=self.instance.id).exists():
            raise forms.ValidationError("Another channel has this name.")
        return name

    def clean_address(self) -> str:
        address: str = self.cleaned_data["address"] or self.kept[0]
        if self.medium == Medium.EMAIL:
            return _recipients(address)
        if self.medium == Medium.PAGERDUTY and not address:
            return pagerduty.EVENTS_URL
        try:
            url = httpx.URL(address)
            if url.scheme in ("http", "https") and url.host:
                _refuse_link_local(url.host)
                return address
        except httpx.InvalidURL:
            pass
        raise forms.ValidationError("Give an http or https address.")

    def clean_secret(self) -> str:
        secret: str = self.cleaned_data["secret"] or self.kept[1]
        if self.medium == Medium.PAGERDUTY:
            if len(secret) != pagerduty.KEY_LENGTH:
                raise forms.ValidationError("Give the integration key, of 32 characters.")
            return secret
        try:
            signing_keys(secret)
        except ValueError:
            raise forms.ValidationError("Give whsec_ and the base64 of 24 to 64 bytes.") from None
        return secret

    def has_changed(self) -> bool:
        return self._given != self.saved or bool({*self.changed_data} - {"address", "secret"})

    def save(self, commit: bool = True) -> Channel:
        channel, (address, secret) = self.instance, self._given
        channel.sealed_address, channel.sealed_secret = seal(address), seal(secret)
        is_email = self.medium == Medium.EMAIL
        channel.shown_address = address.replace(" ", ", ") if is_email else httpx.URL(address).host
        # PagerDuty wakes someone whatever the severity, unless its service is set up not to.
        channel.takes_pages_only |= self.medium == Medium.PAGERDUTY
        if self._given != self.saved:
            channel.is_gone, channel.paused_until, channel.failure = False, None, ""
            pager = Channel.objects.filter(id=channel.id or 0, medium=Medium.PAGERDUTY).first()
            if pager and any(self.saved):
                remember_key(pager)
        is_readdressed = channel.id and self._given != self.saved
        super().save(commit)
        if is_readdressed:
            resend_standing(channel, timezone.now())
        return channel

    @property
    def _given(self) -> tuple[str, str]:
        return self.cleaned_data["address"], self.cleaned_data.get("secret", "")


ADDRESSES: dict[str, tuple[str, str]] = {
    Medium.EMAIL: ("Recipients", "Email addresses, separated by commas."),
    Medium.SLACK: ("Webhook URL", "Of a Slack app's incoming webhook."),
    Medium.TEAMS: ("Webhook URL", "Of a workflow that posts a card when a request is received."),
    Medium.PAGERDUTY: ("Events URL", "Only for the EU service region, or a proxy."),
    Medium.WEBHOOK: ("URL", "It gets a POST of JSON."),
}
SECRETS: dict[str, tuple[str, str]] = {
    Medium.PAGERDUTY: ("Integration key", "Of a service's Events API v2 integration."),
    Medium.WEBHOOK: ("Signing secret", "Optional: whsec_ and the base64 of 24 to 64 bytes."),
}


def _unsealed(channel: Channel) -> tuple[str, str]:
    try:
        return unseal(channel.sealed_address), unseal(channel.sealed_secret)
    except WrongKey:  # Also for a new channel, which has none.
        return "", ""


def _refuse_link_local(host: str) -> None:
    """A name can change where it leads, so it is looked up before each send instead."""
    with suppress(OSError, UnicodeError):
        if is_link_local(host, look_up=False):
            raise forms.ValidationError("A link-local address cannot be used.")


def _recipients(text: str) -> str:
    addresses = list(filter(None, re.split(r"[\s,;]+", text)))
    if not 0 < len(addresses) <= MAX_RECIPIENTS:
        raise forms.ValidationError(f"Give from 1 to {MAX_RECIPIENTS} email addresses.")
    for address in addresses:
        try:
            validate_email(address)
        except forms.ValidationError:
            raise forms.ValidationError(f"'{address[:80]}' is not an email address.") from None
    return " ".join(addresses)


class SiteForm(forms.ModelForm[Site]):
    public_url = forms.URLField(
        label="Public URL",
        required=False,
        assume_scheme="https",
        help_text="Where people reach Headwater. Links in messages begin with it.",
    )
    time_zone = forms.ChoiceField(
        required=False,
        choices=lambda: [("", "Not set: UTC"), *((z, z) for z in sorted(available_timezones()))],
        help_text="For times in messages, and for the morning digest.",
    )
    mail_password = forms.CharField(required=False, strip=False, widget=forms.PasswordInput)

    class Meta:
        model = Site
        fields = [
            *("public_url", "time_zone", "mail_host", "mail_port", "mail_security"),
            *("mail_username", "mail_password", "mail_sender"),
        ]
        labels = {"mail_host": "Mail server", "mail_sender": "Send mail as"}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["mail_password"].widget.attrs["autocomplete"] = "new-password"
        if self.instance.sealed_mail_password:
            self.fields["mail_password"].help_text = "Left empty, it is kept for the same server."
        if settings.PUBLIC_URL:
            self.initial["public_url"] = settings.PUBLIC_URL
            self.fields["public_url"].disabled = True
            self.fields["public_url"].help_text = "Set by HEADWATER_PUBLIC_URL."

    def clean_mail_host(self) -> str:
        host: str = self.cleaned_data["mail_host"]
        _refuse_link_local(host)
        return host

    def clean(self) -> None:
        super().clean()
        given = self.cleaned_data
        if given.get("mail_host") and given.get("mail_sender") == "":
            self.add_error("mail_sender", "Give the address that mail comes from.")
        if not re.fullmatch(r"[\w.-]*|[\da-fA-F:]{3,}", given.get("mail_host", "")):
            self.add_error("mail_host", "Give only the host's name, such as smtp.example.com.")
        if not 0 < given.get("mail_port", 1) < 65_536:
            self.add_error("mail_port", "Give a port from 1 to 65535.")

    def save(self, commit: bool = True) -> Site:
        if password := self.cleaned_data["mail_password"]:
            self.instance.sealed_mail_password = seal(password)
        elif {"mail_host", "mail_username"} & {*self.changed_data}:
            self.instance.sealed_mail_password = ""
        return super().save(commit)
