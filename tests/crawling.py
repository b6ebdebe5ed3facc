"""Finds every route, and follows every link."""

import html
import re
from collections import Counter
from urllib.parse import parse_qsl, urljoin, urlsplit

from django.urls import URLResolver, get_resolver

# A graph's links to its own variations, which are endless, say `nofollow`.
LINK = re.compile(r'(?:<a (?![^>]*nofollow)[^>]*href|hx-get)="([/?][^"#]*)')
MOST_ALIKE = 2


def routes(resolver=None, prefix="/"):
    for entry in (resolver or get_resolver()).url_patterns:
        if isinstance(entry, URLResolver):
            yield from routes(entry, prefix + str(entry.pattern))
        else:
            yield prefix + str(entry.pattern), entry.callback


def crawl(client, starts=("/",), statuses=(200,)):
    """Pages' texts and downloads' responses, by path. Of one page's filters, only a few."""
    pages, downloads, waiting, seen, alike = {}, {}, list(starts), set(starts), Counter()
    while waiting:
        path = waiting.pop()
        response = client.get(path, follow=True)
        assert response.status_code in statuses, (path, response.status_code)
        if not response["Content-Type"].startswith("text/html"):
            downloads[path] = response
            continue
        pages[path] = response.getvalue().decode()
        for link in LINK.findall(pages[path]):
            link = urljoin(path, html.unescape(link))
            asked = dict(parse_qsl((parts := urlsplit(link)).query))
            shape = (parts.path, asked.pop("tab", ""), min(len(asked), 2) == 2 or tuple(asked))
            if link not in seen and alike[shape] < MOST_ALIKE and "/settings/password/" not in link:
                seen.add(link)
                alike[shape] += 1
                waiting.append(link)
    return pages, downloads
