#include "sources/postgres/catalog.h"

#include <algorithm>
#include <format>
#include <nlohmann/json.hpp>

namespace varve::postgres {
namespace {

constexpr ObjectId text_type = 25;

// Users' tables, as `c`. An extension's own tables come back when it is installed, so they are not data.
constexpr const char* user_tables = R"(
  c.relkind IN ('r', 'p') AND NOT c.relispartition AND c.relpersistence <> 't'
  AND c.relnamespace NOT IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)
  AND NOT EXISTS (SELECT FROM pg_depend d WHERE d.classid = 'pg_class'::regclass AND d.objid = c.oid AND d.deptype = 'e'))";

std::string index_columns(std::string_view condition) {
  return std::format(R"(
    (SELECT json_agg(a.attname ORDER BY k.place)
     FROM pg_index i, unnest(i.indkey) WITH ORDINALITY k(number, place), pg_attribute a
     WHERE i.indrelid = c.oid AND k.place <= i.indnkeyatts AND a.attrelid = c.oid AND a.attnum = k.number AND {}))",
                     condition);
}

std::vector<std::string> names(const std::string& json) {
  return json.empty() ? std::vector<std::string>()
                      : nlohmann::json::parse(json).get<std::vector<std::string>>();
}

std::map<ObjectId, CatalogTable> read_tables(Connection& connection) {
  const auto result = connection.query(std::format(
      R"(SELECT c.oid, n.nspname, c.relname, c.oid::regclass AS sql_name, c.relkind, c.relpersistence = 'p' AS logged,
           c.relfilenode, c.relreplident = 'f' AS full_identity, coalesce(pg_partition_root(c.oid)::oid, c.oid) AS root,
           (SELECT sum(a.xmin::text::bigint) FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attnum > 0) AS altered_by,
           (SELECT sum(i.xmin::text::bigint) FROM pg_partition_ancestors(c.oid) p
            JOIN pg_inherits i ON i.inhrelid = p.relid) AS placed_by,
           {} AS identity_key, {} AS primary_key,
           EXISTS (SELECT FROM pg_index i WHERE i.indrelid = c.oid AND i.indisprimary AND NOT i.indimmediate) AS deferrable_key,
           pg_snapshot_xmin(pg_current_snapshot())::xid AS oldest_running,
           pg_has_role(c.relowner, 'USAGE') AS owned, row_security_active(c.oid) AS hides_rows,
           has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(c.relnamespace, 'USAGE') AS readable
         FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
         WHERE (c.relispartition AND c.relkind IN ('r', 'f')) OR ({}) ORDER BY c.relispartition, c.oid)",
      index_columns("i.indimmediate AND CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN "
                    "i.indisreplident END"),
      index_columns("i.indisprimary"), user_tables));

  std::map<ObjectId, CatalogTable> tables;
  for (const Row row : result.rows()) {
    const Relation relation{.oid = row.oid("oid"),
                            .name = {row.text("nspname"), row.text("relname")},
                            .sql_name = row.text("sql_name"),
                            .kind = row.letter("relkind"),
                            .logged = row.flag("logged"),
                            .file = row.oid("relfilenode"),
                            .altered_by = row.text("altered_by"),
                            .placed_by = row.text("placed_by"),
                            .full_identity = row.flag("full_identity"),
                            .identity_key = names(row.text("identity_key"))};
    if (row.oid("root") == relation.oid) {
      CatalogTable& table = tables[relation.oid];
      static_cast<Relation&>(table) = relation;
      table.primary_key = names(row.text("primary_key"));
      table.deferrable_key = row.flag("deferrable_key");
      table.oldest_running = row.oid("oldest_running");
      table.owned = row.flag("owned");
      table.readable = row.flag("readable");
      table.hides_rows = row.flag("hides_rows");
    }
    const auto root = tables.find(row.oid("root"));
    if (root != tables.end() && relation.kind != 'p') root->second.leaves.push_back(relation);
  }
  return tables;
}

class Types {
 public:
  explicit Types(Connection& connection) {
    // Only the database's own currency says what a `money` value's last digits mean.
    const auto money =
        connection.query("SET LOCAL lc_monetary TO DEFAULT; SELECT scale(0::money::numeric) AS scale");
    money_scale_ = static_cast<int>(money.front().number("scale"));

    const auto types = connection.query(std::format(
        R"(WITH RECURSIVE used(oid) AS (
             SELECT a.atttypid FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid WHERE {}
             UNION SELECT unnest(ARRAY[t.typbasetype, t.typelem]) FROM used JOIN pg_type t USING (oid))
           SELECT t.oid, t.typbasetype, t.typtypmod, t.typdelim,
             CASE WHEN t.typoutput = 'array_out'::regproc THEN t.typelem END AS element, t.typtype = 'e' AS is_enum,
             (SELECT json_object_agg(e.oid, e.enumlabel) FROM pg_enum e WHERE e.enumtypid = t.oid) AS labels
           FROM used JOIN pg_type t USING (oid))",
        user_tables));
    for (const Row row : types.rows()) {
      Facts& facts = types_[row.oid("oid")];
      facts = {row.oid("typbasetype"), static_cast<std::int32_t>(row.number("typtypmod")), row.oid("element"),
               row.letter("typdelim"), row.flag("is_enum")};
      if (const auto labels = row.text("labels"); !labels.empty())
        nlohmann::json::parse(labels).get_to(facts.labels);
    }
  }

  void resolve(CatalogColumn& column, CatalogTable& table) const {
    SourceType& type = column.type;
    type = {.oid = column.declared_type, .modifier = column.declared_modifier, .money_scale = money_scale_};
    while (true) {
      const Facts& facts = types_.at(type.oid);
      if (facts.base != 0) {
        type.oid = facts.base;
        if (type.modifier == -1) type.modifier = facts.modifier;
      } else if (facts.element != 0 && !type.array) {
        type.oid = facts.element;
        type.array = true;
        type.delimiter = types_.at(facts.element).delimiter;
      } else {
        if (facts.is_enum) type.oid = text_type;
        table.enum_labels.insert(facts.labels.begin(), facts.labels.end());
        return;
      }
    }
  }

 private:
  struct Facts {
    ObjectId base = 0;  // Of a domain.
    std::int32_t modifier = -1;
    ObjectId element = 0;
    char delimiter = ',';
    bool is_enum = false;
    std::map<std::string, std::string> labels;
  };

  std::map<ObjectId, Facts> types_;
  int money_scale_ = 2;
};

void read_columns(Connection& connection, std::map<ObjectId, CatalogTable>& tables) {
  const Types types(connection);
  const auto result = connection.query(std::format(
      R"(SELECT a.attrelid, a.attnum, a.attname, a.atttypid, a.atttypmod, a.attgenerated
         FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid
         WHERE a.attnum > 0 AND NOT a.attisdropped AND {} ORDER BY a.attrelid, a.attnum)",
      user_tables));
  for (const Row row : result.rows()) {
    CatalogTable& table = tables.at(row.oid("attrelid"));
    CatalogColumn column{.number = static_cast<int>(row.number("attnum")),
                         .name = row.text("attname"),
                         .declared_type = row.oid("atttypid"),
                         .declared_modifier = static_cast<std::int32_t>(row.number("atttypmod")),
                         .generated = row.letter("attgenerated")};
    types.resolve(column, table);
    table.columns.push_back(std::move(column));
  }
}

std::optional<Publication> read_publication(Connection& connection, const std::string& name) {
  const int version = connection.major_version();
  const auto found = connection.query(
      std::format(
          R"(SELECT oid, oid || '/' || xmin AS stamp, pubowner, puballtables, pubviaroot, {} AS generated_columns,
                       pubinsert AND pubupdate AND pubdelete AND pubtruncate AS all_operations
                     FROM pg_publication WHERE pubname = $1)",
          version >= 18 ? "pubgencols = 's'" : "false"),
      {name});
  if (found.empty()) return std::nullopt;
  const Row options = found.front();
  Publication publication{.stamp = options.text("stamp"),
                          .owner = options.oid("pubowner"),
                          .all_operations = options.flag("all_operations"),
                          .via_root = options.flag("pubviaroot"),
                          .generated_columns = options.flag("generated_columns")};

  auto entries = std::format(
      "SELECT prrelid AS relation, oid AS entry, {} AS filtered FROM pg_publication_rel WHERE prpubid = $1",
      version >= 15 ? "prqual IS NOT NULL OR prattrs IS NOT NULL" : "false");
  if (version >= 15) {
    entries += R"( UNION ALL SELECT c.oid, s.oid, false FROM pg_publication_namespace s
                   JOIN pg_class c ON c.relnamespace = s.pnnspid AND c.relkind IN ('r', 'p') WHERE s.pnpubid = $1)";
  }
  if (options.flag("puballtables"))
    entries += " UNION ALL SELECT oid, 0, false FROM pg_class WHERE relkind IN ('r', 'p')";
  const auto result = connection.query(entries + " ORDER BY entry", {options.text("oid")});
  for (const Row row : result.rows()) {
    publication.entries.try_emplace(row.oid("relation"), row.text("entry"));
    if (row.flag("filtered")) publication.filtered.push_back(row.oid("relation"));
  }
  return publication;
}

}  // namespace

bool is_filtered(const CatalogTable& table, const Publication& publication) {
  return std::ranges::any_of(publication.filtered, [&](ObjectId oid) {
    return oid == table.oid || std::ranges::contains(table.leaves, oid, &Relation::oid);
  });
}

const CatalogTable* Catalog::find(const TableName& name) const {
  const auto found = std::ranges::lower_bound(tables, name, {}, &CatalogTable::name);
  return found != tables.end() && found->name == name ? &*found : nullptr;
}

Catalog read_catalog(Connection& connection, const std::string& publication) {
  connection.query("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
  auto tables = read_tables(connection);
  read_columns(connection, tables);
  Catalog catalog{.publication = read_publication(connection, publication)};
  connection.query("COMMIT");

  for (auto& [oid, table] : tables) catalog.tables.push_back(std::move(table));
  std::ranges::sort(catalog.tables, {}, &CatalogTable::name);
  return catalog;
}

}  // namespace varve::postgres
