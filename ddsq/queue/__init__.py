"""The only package that knows Celery or Redis: the ledger, leases, workers and the local stack."""
