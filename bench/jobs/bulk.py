"""A backlog of large transactions on orders into history, against a subscription and pg_recvlogical."""

from bench import orders
from bench.backlog import Workload, race
from bench.options import Options
from bench.report import Figure, peak_memory, rate_against
from tools.postgres import Postgres

_TRANSACTIONS = 2_000


def measure(options: Options) -> list[Figure]:
    rows = options.scaled(orders.ROWS, at_least=orders.CHANGES_PER_TRANSACTION)
    transactions = options.scaled(_TRANSACTIONS)

    def change(source: Postgres) -> int:
        orders.make_mixed_changes(source, rows, transactions)
        return transactions * orders.CHANGES_PER_TRANSACTION

    workload = Workload(["orders"], lambda server: orders.create(server, rows), change)
    result = race(workload, options, with_recvlogical=True)
    return [
        rate_against("subscription", result.subscription_seconds, result.varve, result.changes, at_least=4),
        rate_against("pg_recvlogical", result.recvlogical_seconds, result.varve, result.changes, at_least=2),
        peak_memory(result.varve),
    ]
