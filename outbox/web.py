from functools import cache
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx


@cache
def web_client() -> httpx.Client:
    """Shared, since making one loads every trusted certificate. Calls share nothing else."""
    no_cookies = CookieJar(DefaultCookiePolicy(allowed_domains=[]))
    return httpx.Client(cookies=no_cookies, limits=httpx.Limits(max_keepalive_connections=0))
