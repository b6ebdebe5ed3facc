import ipaddress
import socket


def is_link_local(host: str) -> bool:
    """Whether a name or address leads to where cloud machines serve their credentials.

    Raises OSError for a name that does not resolve.
    """
    addresses = [ipaddress.ip_address(found[4][0]) for found in socket.getaddrinfo(host, None)]
    return any((getattr(a, "ipv4_mapped", None) or a).is_link_local for a in addresses)
