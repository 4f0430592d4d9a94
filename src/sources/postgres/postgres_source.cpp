#include "sources/postgres/postgres_source.h"

#include <format>
#include <optional>

#include "sources/postgres/catalog.h"
#include "sources/postgres/change_stream.h"
#include "sources/postgres/continuity.h"
#include "sources/postgres/preflight.h"
#include "sources/postgres/slot.h"
#include "sources/postgres/snapshot.h"
#include "sources/postgres/table_record.h"

namespace varve::postgres {
namespace {

class PostgresSource final : public Source {
 public:
  PostgresSource(const std::string& url, std::stop_token stop) : address_(url), stop_(std::move(stop)) {}

  [[nodiscard]] std::string database() const override { return address_.database; }
  [[nodiscard]] std::string address() const override { return address_.display; }
  [[nodiscard]] std::string default_schema() const override { return "public"; }
  [[nodiscard]] bool reached(const Position& position, const Position& goal) const override {
    return parse_lsn(position) >= parse_lsn(goal);
  }
  [[nodiscard]] std::int64_t bytes_between(const Position& from, const Position& to) const override {
    return reached(from, to) ? 0 : static_cast<std::int64_t>(parse_lsn(to) - parse_lsn(from));
  }

  std::vector<SourceTable> list_tables(const Choices& choices) override {
    const Catalog catalog = read_catalog(connection(), choices.publication);
    const Reach reach = reach_of(choices, catalog, connection().major_version());
    std::vector<SourceTable> tables;
    for (const CatalogTable& table : catalog.tables) {
      // An administrator's publication says what is on offer, unless the user names tables.
      const bool names_tables = !choices.tables.empty() && choices.tables.front().include;
      if (catalog.publication && !names_tables && !catalog.publication->entries.contains(table.oid)) continue;
      tables.push_back(describe(table, reach));
    }
    return tables;
  }

  std::vector<Finding> preflight(const PipelineState& state) override {
    return postgres::preflight(connection(), catalog(state), state);
  }
  bool verify(PipelineState& state) override {
    return verify_continuity(connection(), catalog(state), state);
  }

  void capture(const PipelineState& state) override {
    if (state.choices.publication.empty()) publish_tables(connection(), state);
  }
  std::unique_ptr<Snapshot> snapshot(const PipelineState& state, SnapshotUse use) override {
    return take_snapshot(address_, state.id, use, stop_);
  }

  // With synchronous_commit off, a commit returns before it is flushed. An empty message of our own flushes
  // it.
  void flush_log() override {
    connection().query(R"(
      SELECT pg_logical_emit_message(true, 'varve', '')
      WHERE CASE WHEN NOT pg_is_in_recovery() THEN pg_current_wal_insert_lsn() > pg_current_wal_flush_lsn() END)");
  }
  Head head(const PipelineState& state) override {
    const Instant time = server_time(connection());
    const Lsn end = readable_end(connection());
    const auto slot = read_slot(connection(), object_name(state.id));
    const bool holds = slot && slot->usable && slot->restart < end;
    return {format_lsn(end), time, holds ? static_cast<std::int64_t>(end - slot->restart) : 0};
  }
  std::unique_ptr<ChangeStream> stream(const PipelineState& state, const std::optional<Position>& until,
                                       std::size_t part_bytes, std::stop_token stop) override {
    return open_stream(address_, state, until, part_bytes, stop);
  }
  void acknowledge(const PipelineState& state) override {
    advance_slot(connection(), object_name(state.id), parse_lsn(state.position));
  }

  std::string describe_hold(const PipelineState& state) override {
    auto text = std::format("Replication slot {} stays on the source, and keeps its log until the next sync.",
                            object_name(state.id));
    if (const auto remedy = cap_remedy(connection()); !remedy.empty())
      text += "\nNothing caps that log. To set a cap: " + remedy;
    return text;
  }

  std::vector<std::string> holders() override {
    const auto found = connection().query(R"(
      SELECT substr(name, 7) AS id FROM (SELECT slot_name FROM pg_replication_slots WHERE database = current_database()
                                         UNION SELECT pubname FROM pg_publication) AS objects(name)
      WHERE name ~ '^varve_[0-9a-f]{16}$' ORDER BY name)");
    std::vector<std::string> ids;
    for (const Row row : found.rows()) ids.push_back(row.text("id"));
    return ids;
  }

  std::vector<std::string> release(const std::string& pipeline_id) override {
    const auto name = object_name(pipeline_id);
    std::vector<std::string> removed;
    if (drop_slot(connection(), name)) removed.push_back("replication slot " + name);
    if (!connection().query("SELECT FROM pg_publication WHERE pubname = $1", {name}).empty()) {
      connection().query(std::format("BEGIN READ WRITE; DROP PUBLICATION {}; COMMIT", quote_name(name)));
      removed.push_back("publication " + name);
    }
    return removed;
  }

 private:
  // One that an error left broken, or in a transaction, is replaced.
  Connection& connection() {
    if (!connection_ || !connection_->idle()) connection_.emplace(address_, Connection::Kind::sql, stop_);
    return *connection_;
  }
  Catalog catalog(const PipelineState& state) { return read_catalog(connection(), publication_name(state)); }

  Address address_;
  std::stop_token stop_;
  std::optional<Connection> connection_;
};

}  // namespace

std::unique_ptr<Source> open_source(const std::string& url, std::stop_token stop) {
  return std::make_unique<PostgresSource>(url, std::move(stop));
}

}  // namespace varve::postgres
