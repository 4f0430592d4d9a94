#include "sources/postgres/continuity.h"

#include <algorithm>
#include <format>
#include <nlohmann/json.hpp>
#include <utility>

#include "core/remedies.h"
#include "core/source.h"
#include "sources/postgres/slot.h"
#include "sources/postgres/table_record.h"

namespace varve::postgres {
namespace {

struct ServerRecord {
  std::string identity;  // Of the cluster and the database.
  std::string publication_stamp;
  ObjectId publication_owner = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ServerRecord, identity, publication_stamp, publication_owner)

Error gap(const std::string& what) {
  return {ErrorKind::needs_user, what + ", so changes may be missing and the pipeline cannot go on",
          restart_remedy};
}

void check_slot(Connection& connection, const PipelineState& state) {
  const auto name = object_name(state.id);
  const auto slot = read_slot(connection, name);
  const Lsn position = parse_lsn(state.position);
  if (!slot) throw gap(std::format("replication slot {} is lost: the source no longer has it", name));
  if (!slot->usable)
    throw gap(std::format(
        "replication slot {} is lost: the server invalidated it, as it does past max_slot_wal_keep_size",
        name));
  if (slot->confirmed > position) {
    throw gap(std::format(
        "replication slot {} is at {}, past the destination's position {}; the slot was made again, or the "
        "destination is an older copy",
        name, format_lsn(slot->confirmed), state.position));
  }
  if (position > readable_end(connection)) {
    throw gap(
        std::format("the source's log ends before the destination's position {}; it was restored or replaced",
                    state.position));
  }
}

void check_server(Connection& connection, const Catalog& catalog, PipelineState& state) {
  ServerRecord now{
      .identity = connection
                      .query("SELECT system_identifier || '/' || d.oid AS identity FROM pg_control_system(), "
                             "pg_database d WHERE d.datname = current_database()")
                      .front()
                      .text("identity")};
  if (catalog.publication) {
    now.publication_stamp = catalog.publication->stamp;
    now.publication_owner = catalog.publication->owner;
  }
  const bool follows = any_table(state, TableState::streaming);
  if (follows || any_table(state, TableState::loaded)) {
    const ServerRecord stored = nlohmann::json::parse(state.source_state);
    if (stored.identity != now.identity) {
      throw Error(ErrorKind::needs_user,
                  std::format("{} is not the database that pipeline {} was loaded from", state.source_address,
                              state.name),
                  "To copy this one as well, give it a --name and a --schema of its own.");
    }
    if (follows) {
      check_slot(connection, state);
      if (!catalog.publication) throw gap(std::format("publication {} was dropped", publication_name(state)));
      if (!catalog.publication->all_operations || (stored.publication_stamp != now.publication_stamp &&
                                                   stored.publication_owner == now.publication_owner)) {
        throw gap(std::format("publication {} was edited or made again", publication_name(state)));
      }
    }
  }
  state.source_state = nlohmann::json(now).dump();
}

class TableCheck {
 public:
  TableCheck(Connection& connection, const Table& table, const CatalogTable& found, const Reach& reach)
      : connection_(connection),
        table_(table),
        found_(found),
        reach_(reach),
        described_(describe(found, reach)),
        stored_(record_of(table.source)),
        now_(record_of(described_)) {}

  // The table's record as it is now.
  TableRecord run(const std::optional<Publication>& publication) && {
    if (now_.oid != stored_.oid) fail("it was replaced by another table");
    try {
      check_columns();
    } catch (const Error& error) {
      if (table_.state == TableState::streaming && !looks_the_same()) throw SchemaChange(error);
      throw;
    }
    for (const auto& [id, label] : stored_.enum_labels) {
      const auto found = now_.enum_labels.find(id);
      if (found != now_.enum_labels.end() && found->second != label)
        fail(std::format("the enum label '{}' was renamed", label));
    }
    check_leaves();
    if (reach_.follows_log) check_following(publication);
    return std::move(now_);
  }

 private:
  [[noreturn]] void fail(const std::string& what) const { throw schema_change(table_, what); }

  // The log describes columns by name and type alone.
  [[nodiscard]] bool looks_the_same() const {
    const auto in_log = [](const SourceTable& table, const TableRecord& record) {
      std::map<std::string, std::pair<ObjectId, std::int32_t>> columns;
      for (const auto& [column, field] : std::views::zip(table.columns, record.fields)) {
        columns[column.source_name] = {field.declared_type, field.declared_modifier};
      }
      return columns;
    };
    return in_log(table_.source, stored_) == in_log(described_, now_);
  }

  void check_columns() const {
    const auto& columns = table_.columns();
    for (std::size_t index = 0; index < columns.size(); ++index) {
      const auto& name = columns[index].source_name;
      if (index >= described_.columns.size() || described_.columns[index].id != columns[index].id)
        fail(std::format("column {} was dropped", name));
      if (described_.columns[index].source_name != name)
        fail(std::format("column {} was renamed to {}", name, described_.columns[index].source_name));
      const auto& before = stored_.fields[index];
      const auto& after = now_.fields[index];
      if (before.declared_type != after.declared_type ||
          before.declared_modifier != after.declared_modifier) {
        fail(std::format("column {} has a new type", name));
      }
    }
    if (described_.columns.size() > columns.size())
      fail(std::format("column {} was added", described_.columns[columns.size()].source_name));
  }

  void check_following(const std::optional<Publication>& publication) {
    const bool streaming = table_.state == TableState::streaming;
    // Whole rows are enough whatever the key is, and a new partition without an identity cannot be updated at
    // all.
    const bool key_holds = table_.source.identity == Identity::whole_row ||
                           (described_.identity == Identity::key &&
                            std::ranges::is_permutation(described_.key, table_.source.key));
    const auto lacking = lacking_identity(found_, table_.source, reach_);
    if (!key_holds || (streaming && std::ranges::any_of(lacking, [&](const Relation* relation) {
                         return relation->oid == found_.oid || !relation->identity_key.empty();
                       }))) {
      fail("its key or replica identity is no longer the same");
    }
    if (publication && publication->entries.contains(found_.oid))
      now_.publication_entry = publication->entries.at(found_.oid);
    if (!streaming) return;
    if (!std::ranges::all_of(found_.leaves, &Relation::logged)) fail("it has become unlogged");
    if (now_.publication_entry.empty() || now_.publication_entry != stored_.publication_entry ||
        is_filtered(found_, *publication)) {
      throw Error(
          ErrorKind::needs_user,
          std::format(
              "table {} was taken out of the publication, or filtered in it, so changes may be missing",
              found_.name.display()),
          reload_remedy(table_));
    }
  }

  void check_leaves() {
    for (const auto& [oid, leaf] : stored_.leaves) {
      if (!now_.leaves.contains(oid)) fail("a partition was detached or dropped");
      if (now_.leaves[oid].placed_by != leaf.placed_by) fail("a partition was detached and attached again");
    }
    const bool all_moved = std::ranges::all_of(
        stored_.leaves, [&](const auto& leaf) { return now_.leaves[leaf.first].file != leaf.second.file; });
    for (const Relation& relation : found_.leaves) {
      TableRecord::Leaf& leaf = now_.leaves[relation.oid];
      const auto known = stored_.leaves.find(relation.oid);
      const ObjectId last_file = known != stored_.leaves.end() ? known->second.file : relation.oid;
      if (stored_.partitioned && leaf.file != last_file && was_restamped(relation)) {
        fail(std::format("partition {} was rewritten, or unlogged for a time", relation.name.display()));
      }
      if (known == stored_.leaves.end()) {
        admit_partition(relation, leaf);
        continue;
      }
      leaf.seen_at = known->second.seen_at;
      leaf.attached_by = known->second.attached_by;
      if (leaf.file == known->second.file) continue;
      // VACUUM FULL and TRUNCATE give it a new file too, but seldom touch its columns' catalog rows.
      if (leaf.altered_by != known->second.altered_by && !kept_an_old_row(relation)) {
        fail("ALTER TABLE may have rewritten its rows");
      }
      if (reach_.via_root && !all_moved &&
          !has_row(relation, std::format("age(xmin) > (SELECT age(xmin) FROM pg_class WHERE oid = {})",
                                         relation.oid))) {
        fail(std::format("partition {} was truncated by itself", relation.name.display()));
      }
    }
  }

  // PostgreSQL lets a partition be unlogged for a time. SET LOGGED stamps the rows with its own transaction
  // before it swaps the file in; VACUUM FULL keeps their stamps, and rows added after a TRUNCATE come after
  // the swap.
  // A row's cmin means nothing once anything has tried to change the row.
  [[nodiscard]] bool was_restamped(const Relation& partition) const {
    return has_row(partition,
                   std::format(R"(xmin = (SELECT xmin FROM pg_class WHERE oid = {0} AND xmax = 0) AND xmax = 0
        AND cmin::text::bigint <= (SELECT cmin::text::bigint FROM pg_class WHERE oid = {0}))",
                               partition.oid));
  }

  // ALTER TABLE stamps every row that it rewrites with its own transaction; VACUUM FULL keeps the stamps.
  [[nodiscard]] bool kept_an_old_row(const Relation& relation) const {
    return has_row(relation, std::format("age('{0}'::xid) >= 0 AND age(xmin) > age('{0}'::xid)",
                                         stored_.checked_before));
  }

  // Rows that a table had before it was attached are not in the log.
  void admit_partition(const Relation& relation, TableRecord::Leaf& leaf) const {
    const auto result = connection_.query(
        R"(SELECT i.xmin, i.cmin, i.xmin = t.xmin AS made_then FROM pg_inherits i
           JOIN pg_type t ON t.typrelid = i.inhrelid WHERE i.inhrelid = $1)",
        {std::to_string(relation.oid)});
    if (result.empty()) fail("a partition was detached or dropped");
    const Row attach = result.front();
    auto earlier =
        std::format("xmin = '{}' AND cmin::text::bigint < {}", attach.number("xmin"), attach.number("cmin"));
    if (!attach.flag("made_then"))
      earlier += std::format(" OR age(xmin) > age('{}'::xid)", attach.number("xmin"));
    if (has_row(relation, earlier))
      fail(std::format("partition {} was attached with rows in it", relation.name.display()));
    leaf.seen_at = readable_end(connection_);
    leaf.attached_by = attach.oid("xmin");
  }

  // Goes through the root, which is all that the role may be allowed to read.
  [[nodiscard]] bool has_row(const Relation& partition, const std::string& condition) const {
    const auto bounds = connection_.query(
        "SELECT coalesce(pg_get_partition_constraintdef($1), 'true') AS bounds, pg_relation_size($1) AS "
        "bytes",
        {std::to_string(partition.oid)});
    return bounds.front().number("bytes") > 0 &&
           !connection_
                .query(std::format("SELECT FROM {} WHERE tableoid = {} AND {} AND ({}) LIMIT 1",
                                   quote_name(found_.name), partition.oid, bounds.front().text("bounds"),
                                   condition))
                .empty();
  }

  Connection& connection_;
  const Table& table_;
  const CatalogTable& found_;
  const Reach& reach_;
  SourceTable described_;
  TableRecord stored_;
  TableRecord now_;
};

bool verify_table(Connection& connection, const Catalog& catalog, const Reach& reach, Table& table) {
  const CatalogTable* found = catalog.find(table.source.name);
  if (found == nullptr) {
    const Error gone = schema_change(table, "it was dropped or renamed");
    if (table.state == TableState::streaming) throw SchemaChange(gone);
    throw Error(gone);
  }
  const auto record = TableCheck(connection, table, *found, reach).run(catalog.publication);
  // A later check alone is not worth a commit; it is stored with the table's next change.
  TableRecord before = record_of(table.source);
  before.checked_before = record.checked_before;
  table.source.source_state = to_text(record);
  return table.source.source_state != to_text(before);
}

}  // namespace

Error schema_change(const Table& table, const std::string& what) {
  const auto name = table.source.name.display();
  if (table.state == TableState::loading) {
    return {ErrorKind::retry,
            std::format("table {} changed during its first load, which starts again: {}", name, what)};
  }
  return {ErrorKind::needs_user,
          std::format("table {} had a schema change that Varve does not follow: {}", name, what),
          reload_remedy(table)};
}

bool verify_continuity(Connection& connection, const Catalog& catalog, PipelineState& state) {
  const std::string server_before = state.source_state;
  check_server(connection, catalog, state);
  bool changed = state.source_state != server_before;

  const Reach reach = reach_of(state.choices, catalog, connection.major_version());
  // Thrown last, since another table may have a change that the stream would not stop at.
  std::optional<SchemaChange> first_change;
  for (Table& table : state.tables) {
    if (table.state != TableState::loading && table.state != TableState::streaming) continue;
    try {
      changed |= verify_table(connection, catalog, reach, table);
    } catch (const SchemaChange& change) {
      if (!first_change) first_change = change;
      first_change->table_ids.push_back(table.id);
    }
  }
  if (first_change) throw SchemaChange(*first_change);
  return changed;
}

}  // namespace varve::postgres
