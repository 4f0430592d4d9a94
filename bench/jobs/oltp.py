"""A backlog of small pgbench transactions into history, against a subscription."""

from bench import pgbench
from bench.backlog import Workload, race
from bench.options import Options
from bench.report import Figure, peak_memory, rate_against
from tools.postgres import Postgres

_TRANSACTIONS = 200_000


def measure(options: Options) -> list[Figure]:
    def create(server: Postgres) -> None:
        pgbench.create(server, options.scaled(pgbench.SCALE))

    def change(source: Postgres) -> int:
        return pgbench.make_backlog(source, options.scaled(_TRANSACTIONS)) * pgbench.CHANGES_PER_TRANSACTION

    result = race(Workload(pgbench.TABLES, create, change), options, with_recvlogical=False)
    return [
        rate_against("subscription", result.subscription_seconds, result.varve, result.changes, at_least=2.5),
        peak_memory(result.varve),
    ]
