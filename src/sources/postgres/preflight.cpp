#include "sources/postgres/preflight.h"

#include <algorithm>
#include <format>

#include "core/shell_word.h"
#include "sources/postgres/slot.h"
#include "sources/postgres/table_record.h"

namespace varve::postgres {
namespace {

using Level = Finding::Level;

Result read_server(Connection& connection) {
  return connection.query(R"(
    SELECT current_setting('wal_level') AS wal_level, pg_is_in_recovery() AS standby,
      current_setting('max_slot_wal_keep_size') <> '-1' AS capped,
      current_setting('max_replication_slots') AS slots, (SELECT count(*) FROM pg_replication_slots) AS slots_used,
      current_setting('max_wal_senders') AS senders,
      to_regrole('rds_superuser') IS NOT NULL OR to_regrole('rds_replication') IS NOT NULL AS rds,
      EXISTS (SELECT FROM pg_proc WHERE proname = 'aurora_version') AS aurora,
      rolsuper OR rolreplication OR coalesce(pg_has_role(to_regrole('rds_replication'), 'MEMBER'), false) AS replicates,
      has_database_privilege(current_database(), 'CREATE') AS creates,
      quote_ident(current_user) AS role, quote_ident(current_database()) AS database,
      (SELECT string_agg(pid::text, ', ') FROM pg_stat_activity
       WHERE backend_xid IS NOT NULL AND xact_start < now() - interval '10 seconds') AS long_writers
    FROM pg_roles WHERE rolname = current_user)");
}

// RDS and Aurora have no ALTER SYSTEM.
std::string how_to_set(const Row& server, std::string_view name, std::string_view value, bool restarts) {
  if (server.flag("rds")) {
    return std::format("Set {} to {} in the {} parameter group{}.", name, value,
                       server.flag("aurora") ? "DB cluster" : "DB", restarts ? ", and reboot" : "");
  }
  return std::format("ALTER SYSTEM SET {} = {}; {}", name, value,
                     restarts ? "then restart the server." : "SELECT pg_reload_conf();");
}

std::string cap_remedy(const Row& server) {
  return server.flag("capped")
             ? ""
             : how_to_set(server, "max_slot_wal_keep_size", server.flag("rds") ? "51200" : "'50GB'", false);
}

class Preflight {
 public:
  Preflight(Connection& connection, const Catalog& catalog, const PipelineState& state)
      : connection_(connection),
        catalog_(catalog),
        state_(state),
        server_facts_(read_server(connection)),
        server_(server_facts_.front()),
        reach_(reach_of(state.choices, catalog, connection.major_version())),
        own_publication_(state.choices.publication.empty()) {}

  std::vector<Finding> run() && {
    if (reach_.follows_log) {
      check_server();
      check_publication();
    }
    for (const Table& table : state_.tables) {
      const CatalogTable* found = catalog_.find(table.source.name);
      if (found == nullptr || table.state != TableState::loading) continue;
      check_reading(*found, table.source);
      if (reach_.follows_log) check_following(*found, table.source);
    }
    return std::move(findings_);
  }

 private:
  void add(Level level, std::string message, std::string remedy) {
    findings_.push_back({level, std::move(message), std::move(remedy)});
  }
  void refuse(const CatalogTable& table, std::string_view why, const std::string& statements) {
    const auto exclude =
        "--exclude " + shell_word(table.name.schema == "public" ? table.name.name : table.name.display());
    add(Level::problem, std::format("table {} {}", table.name.display(), why),
        statements.empty() ? "Leave it out with " + exclude
                           : std::format("{}\nor leave it out with {}", statements, exclude));
  }

  void check_server() {
    const auto role = server_.text("role");
    if (server_.text("wal_level") != "logical") {
      add(Level::problem,
          std::format("wal_level is {}, and following changes needs logical", server_.text("wal_level")),
          server_.flag("rds") ? how_to_set(server_, "rds.logical_replication", "1", true)
                              : how_to_set(server_, "wal_level", "logical", true));
    }
    if (!server_.flag("replicates")) {
      add(Level::problem, std::format("role {} may not use replication", role),
          server_.flag("rds") ? std::format("GRANT rds_replication TO {};", role)
                              : std::format("ALTER ROLE {} REPLICATION;", role));
    }
    if (server_.number("senders") == 0)
      add(Level::problem, "max_wal_senders is 0", how_to_set(server_, "max_wal_senders", "10", true));
    if (server_.flag("standby") && (own_publication_ || connection_.major_version() < 16)) {
      add(Level::problem, "the source is a standby",
          "Use the primary; or, from PostgreSQL 16, make a publication there and name it with "
          "--publication.");
    }
    if (const auto remedy = cap_remedy(server_); !remedy.empty()) {
      add(Level::advice, "nothing limits the log that the server keeps while the pipeline is stopped",
          remedy);
    }
    if (any_table(state_, TableState::loading)) check_room_to_load();
  }

  void check_room_to_load() {
    const bool replaces_slot =
        !any_table(state_, TableState::streaming) && read_slot(connection_, object_name(state_.id));
    if (!replaces_slot && server_.number("slots_used") >= server_.number("slots")) {
      add(Level::problem,
          std::format("no replication slot is free: max_replication_slots is {}", server_.number("slots")),
          how_to_set(server_, "max_replication_slots", std::to_string(server_.number("slots") + 4), true));
    }
    if (const auto writers = server_.text("long_writers"); !writers.empty()) {
      add(Level::note,
          std::format(
              "the first load waits for open write transactions to end, and some are old (process {})",
              writers),
          "");
    }
  }

  void check_publication() {
    const auto name = quote_name(publication_name(state_));
    if (own_publication_) {
      if (!catalog_.publication && !server_.flag("creates")) {
        add(Level::problem, std::format("role {} may not create a publication", server_.text("role")),
            std::format("GRANT CREATE ON DATABASE {} TO {};\nor have an administrator make one, and name it "
                        "with --publication",
                        server_.text("database"), server_.text("role")));
      }
      add(Level::advice,
          "while a table is published, PostgreSQL refuses to make it UNLOGGED, and refuses its updates and "
          "deletes if it loses its replica identity (its primary key, by default)",
          "");
    } else if (!catalog_.publication) {
      add(Level::problem, std::format("publication {} does not exist", name),
          std::format("CREATE PUBLICATION {} FOR TABLE ...;", name));
    } else if (!catalog_.publication->all_operations) {
      add(Level::problem, std::format("publication {} leaves out some kinds of change", name),
          std::format("ALTER PUBLICATION {} SET (publish = 'insert, update, delete, truncate');", name));
    }
  }

  void check_reading(const CatalogTable& table, const SourceTable& described) {
    const auto role = server_.text("role");
    if (described.columns.empty()) refuse(table, "has no columns", "");
    if (std::ranges::contains(table.leaves, 'f', &Relation::kind))
      refuse(table, "has a partition on another server", "");
    if (state_.choices.load == Load::changes) return;
    if (!table.readable) {
      refuse(table, std::format("cannot be read by role {}", role),
             std::format("GRANT USAGE ON SCHEMA {0} TO {2}; GRANT SELECT ON {1} TO {2};",
                         quote_name(table.name.schema), table.sql_name, role));
    }
    if (table.hides_rows) {
      refuse(table, "has row-level security, which could hide rows from the first load",
             std::format("ALTER ROLE {} BYPASSRLS;", role));
    }
  }

  void check_following(const CatalogTable& table, const SourceTable& described) {
    for (const Relation& leaf : table.leaves) {
      if (!leaf.logged)
        refuse(table, "is unlogged, so its changes are not in the log",
               std::format("ALTER TABLE {} SET LOGGED;", leaf.sql_name));
    }
    check_identity(table, described);
    for (const CatalogColumn& column : table.columns) {
      if (reach_.includes(column)) continue;
      add(Level::note,
          std::format("table {}: the generated column {} is not in the log, so the copy leaves it out",
                      table.name.display(), column.name),
          column.generated == 's'
              ? "PostgreSQL 18 logs it, for a publication with publish_generated_columns = stored."
              : "");
    }

    const auto name = quote_name(publication_name(state_));
    if (own_publication_) {
      if (table.owned) return;
      refuse(table,
             std::format("can be published only by its owner, which role {} is not", server_.text("role")),
             std::format(
                 "As the owner: CREATE PUBLICATION varve FOR TABLE {}, ...; then add --publication varve",
                 table.sql_name));
    } else if (catalog_.publication && !catalog_.publication->entries.contains(table.oid)) {
      refuse(table, std::format("is not in publication {}", name),
             std::format("ALTER PUBLICATION {} ADD TABLE {};", name, table.sql_name));
    } else if (catalog_.publication && is_filtered(table, *catalog_.publication)) {
      refuse(table, std::format("has a row filter or a column list in publication {}", name),
             std::format("ALTER PUBLICATION {0} DROP TABLE {1}; ALTER PUBLICATION {0} ADD TABLE {1};", name,
                         table.sql_name));
    }
  }

  void check_identity(const CatalogTable& table, const SourceTable& described) {
    const auto log_whole_rows = [](const std::vector<const Relation*>& relations) {
      std::string statements;
      for (const Relation* relation : relations) {
        statements += std::format("{}ALTER TABLE {} REPLICA IDENTITY FULL;", statements.empty() ? "" : "\n",
                                  relation->sql_name);
      }
      return statements;
    };
    const auto lacking = lacking_identity(table, described, reach_);
    const bool any_full = std::ranges::any_of(table.leaves, &Relation::full_identity);
    const bool unlogged_column = !std::ranges::all_of(
        table.columns, [&](const CatalogColumn& column) { return reach_.includes(column); });

    if (connection_.major_version() >= 18 && unlogged_column && (any_full || !lacking.empty())) {
      refuse(
          table,
          "has a generated column that cannot be published, and under REPLICA IDENTITY FULL PostgreSQL would "
          "then refuse its updates",
          std::format("Give it a primary key, and ALTER TABLE {} REPLICA IDENTITY DEFAULT;", table.sql_name));
    } else if (!lacking.empty()) {
      const char* why = "has a replica identity that does not say which row an update or delete is about";
      if (table.primary_key.empty())
        why = "has no primary key, so its updates and deletes do not say which row they are about";
      if (table.deferrable_key)
        why = "has a deferrable primary key, which PostgreSQL does not log for updates and deletes";
      refuse(table, why, log_whole_rows(lacking));
    } else if (state_.choices.load == Load::changes) {
      if (const auto partial = with_long_values(table); !partial.empty()) {
        refuse(table,
               "holds long values, which an update leaves out of the log, and a changes-only copy has no row "
               "to take them from",
               log_whole_rows(partial));
      }
    }
    if (table.kind == 'p' && described.identity == Identity::whole_row) {
      add(Level::note,
          std::format(
              "table {}: PostgreSQL will refuse updates and deletes in each new partition until that has "
              "REPLICA IDENTITY FULL too",
              table.name.display()),
          "");
    }
  }

  std::vector<const Relation*> with_long_values(const CatalogTable& table) {
    std::vector<const Relation*> leaves;
    for (const Relation& leaf : table.leaves) {
      if (!leaf.full_identity &&
          !connection_
               .query(
                   "SELECT FROM pg_class WHERE oid = $1 AND pg_relation_size(nullif(reltoastrelid, 0)) > 0",
                   {std::to_string(leaf.oid)})
               .empty()) {
        leaves.push_back(&leaf);
      }
    }
    return leaves;
  }

  Connection& connection_;
  const Catalog& catalog_;
  const PipelineState& state_;
  Result server_facts_;
  Row server_;
  Reach reach_;
  bool own_publication_;
  std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> preflight(Connection& connection, const Catalog& catalog, const PipelineState& state) {
  return Preflight(connection, catalog, state).run();
}

std::string cap_remedy(Connection& connection) { return cap_remedy(read_server(connection).front()); }

}  // namespace varve::postgres
