import ipaddress
import socket


def is_link_local(host: str, look_up: bool = True) -> bool:
    """Whether a name or address leads to where cloud machines serve their credentials.

    Raises OSError for a name that does not resolve, or that is not to be looked up.
    """
    found = socket.getaddrinfo(host, None, flags=0 if look_up else socket.AI_NUMERICHOST)
    addresses = [ipaddress.ip_address(each[4][0]) for each in found]
    return any((getattr(a, "ipv4_mapped", None) or a).is_link_local for a in addresses)
