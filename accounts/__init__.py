"""Users, teams, roles, tokens and the audit log. Knows no dataset."""
