import httpx
from django import forms

from outbox.models import Channel
from outbox.webhooks import signing_key


class ChannelForm(forms.ModelForm[Channel]):
    class Meta:
        model = Channel
        fields = ["name", "webhook", "secret", "is_default"]

    def clean_webhook(self) -> str:
        address: str = self.cleaned_data["webhook"]
        try:
            url = httpx.URL(address)
            if url.scheme in ("http", "https") and url.host:
                return address
        except httpx.InvalidURL:
            pass
        raise forms.ValidationError("Give an http or https address.")

    def clean_secret(self) -> str:
        secret: str = self.cleaned_data["secret"]
        try:
            if secret:
                signing_key(secret)
        except ValueError:
            raise forms.ValidationError("Give whsec_ and the base64 of 24 to 64 bytes.") from None
        return secret
