#!/usr/bin/env python
"""Django's command line. Starts the private PostgreSQL for the command when it is not running."""

from metadata_app.operations.manage import main

if __name__ == "__main__":
    main()
