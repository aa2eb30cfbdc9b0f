"""Which store a deployment's results go to."""

from ddsq.errors import StoreError
from ddsq.queue.ledger import Ledger
from ddsq.queue.ledger.connection import LEASE_SEC, PREFIX
from ddsq.queue.relay import RelayedStore
from ddsq.store.store import Store

IDENTITY = f"{PREFIX}store"


def register_store(ledger: Ledger, store: Store, adopt: bool = False) -> str:
    """The store's identity, which becomes the deployment's if it has none or is told to `adopt` it."""
    with ledger.reachable() as redis:
        with redis.lock(f"{IDENTITY}:lock", timeout=LEASE_SEC, raise_on_release_error=False):
            identity = store.identity() or store.create_identity()  # workers often start together
        redis.set(IDENTITY, identity, nx=not adopt)
    check_store(ledger, store)
    return identity


def check_store(ledger: Ledger, store: Store) -> None:
    """Raises StoreError unless it is the deployment's: results would be split between the two."""
    identity = store.identity()
    if not identity or registered_identity(ledger) not in (None, identity):
        raise StoreError(
            f"this deployment keeps its results in another store than {store.location}; set DDSQ_DATA to "
            "the one that its other CPU workers use, or pass --adopt to move to this one"
        )


def restore_identity(ledger: Ledger, identity: str) -> None:
    """Should Redis have been wiped."""
    with ledger.reachable() as redis:
        redis.set(IDENTITY, identity, nx=True)


def registered_identity(ledger: Ledger) -> str | None:
    with ledger.reachable() as redis:
        identity = redis.get(IDENTITY)
    return identity.decode() if identity else None


def deployment_store(ledger: Ledger, own: Store) -> Store:
    """`own` if it is the deployment's store, or none is known yet; else that store through its CPU workers."""
    identity = registered_identity(ledger)
    return own if identity in (None, own.identity()) else RelayedStore(ledger)
