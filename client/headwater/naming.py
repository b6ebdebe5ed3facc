"""How a producer that does not know a dataset's whole address names it.

On receipt, the server looks for the one known dataset whose name ends that way.
"""

NO_NAMESPACE = "default"
# A facet that asks for the same within a namespace: `public.orders` for `shop.public.orders`.
PARTIAL_NAME = "headwater_partialName"
