"""What the server accepts. The client keeps its requests inside these limits."""

MEGABYTE = 1024 * 1024
MAX_EVENT_BYTES = 32 * MEGABYTE
MAX_REQUEST_BYTES = 128 * MEGABYTE
MAX_BATCH_EVENTS = 100_000
MAX_NESTING = 256
MAX_VALUES = 5_000_000
