import smtplib

from django.core import signing
from django.core.mail import EmailMessage
from django.core.mail.backends.smtp import EmailBackend
from django.urls import reverse

from accounts.encryption import unseal
from outbox.channels.failures import TIMEOUT_SECONDS, NotDelivered, check_host
from outbox.models import MailSecurity, Message, Site
from outbox.notices import Notice, clipped, safe_links

UNSUBSCRIBING = signing.Signer(salt="unsubscribe")


def send(message: Message, site: Site) -> None:
    hand_over(_compose(message, site), site)


def hand_over(mail: EmailMessage, site: Site) -> None:
    if not site.mail_host:
        raise NotDelivered("No mail server is set up.")
    check_host(site.mail_host)
    mail.connection = EmailBackend(
        site.mail_host,
        site.mail_port,
        site.mail_username,
        unseal(site.sealed_mail_password) if site.sealed_mail_password else "",
        use_tls=site.mail_security == MailSecurity.STARTTLS,
        use_ssl=site.mail_security == MailSecurity.TLS,
        timeout=TIMEOUT_SECONDS,
    )
    try:
        mail.send()
    except smtplib.SMTPRecipientsRefused as error:
        codes = [code for code, _ in error.recipients.values()]
        reason = f"The mail server refused the address ({codes[0]})."
        raise NotDelivered(reason, is_permanent=min(codes) >= 500) from error
    except smtplib.SMTPResponseException as error:
        # A wrong password or sender can be put right, so those are tried again.
        is_permanent = isinstance(error, smtplib.SMTPDataError) and error.smtp_code >= 500
        raise NotDelivered(f"The mail server answered {error.smtp_code}.", is_permanent) from error
    except OSError as error:
        raise NotDelivered(f"No answer from the mail server ({type(error).__name__}).") from error


def _compose(message: Message, site: Site) -> EmailMessage:
    channel, domain = message.channel, site.mail_sender.partition("@")[2]
    headers = {"Message-ID": f"<{message.public_id}@{domain}>", "Auto-Submitted": "auto-generated"}
    if message.thread != message.public_id:
        headers["In-Reply-To"] = headers["References"] = f"<{message.thread}@{domain}>"
    body = _text(message.notice)
    if channel.is_personal:
        leave = site.link(reverse("unsubscribe", args=[UNSUBSCRIBING.sign(str(channel.id))]))
        headers["List-Unsubscribe"] = f"<{leave}>"
        headers["List-Unsubscribe-Post"] = "List-Unsubscribe=One-Click"
        body += f"\n\nUnsubscribe: {leave}"
    # A mail reader decodes =?...?= in a subject, which could hide a line break.
    subject = clipped(message.notice.title, 200).replace("=?", "= ?")
    to = [channel.person.email] if channel.person else unseal(channel.sealed_address).split()
    return EmailMessage(subject, body, site.mail_sender, to, headers=headers)


def _text(notice: Notice) -> str:
    parts = [
        clipped(notice.title, 300),
        clipped(notice.text, 2_000),
        "\n".join(f"{label}: {clipped(value, 900)}" for label, value in notice.facts),
        "\n".join(f"- {label}\n  {url}" for label, url in safe_links(notice.items)),
        "\n".join(f"{label}: {url}" for label, url in safe_links(notice.links)),
    ]
    return "\n\n".join(filter(None, parts))
