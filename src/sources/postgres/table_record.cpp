#include "sources/postgres/table_record.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace varve::postgres {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SourceType, oid, modifier, array, delimiter, money_scale)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TableRecord::Field, declared_type, declared_modifier, type)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TableRecord::Leaf, file, altered_by, placed_by, seen_at, attached_by)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TableRecord, oid, partitioned, fields, leaves, enum_labels,
                                   publication_entry, checked_before)

namespace {

// Empty if any of them is not among the table's columns.
std::vector<int> indexes_of(const std::vector<std::string>& names, const SourceTable& table) {
  std::vector<int> indexes;
  for (const std::string& name : names) {
    const auto found = std::ranges::find(table.columns, name, &Column::source_name);
    if (found == table.columns.end()) return {};
    indexes.push_back(static_cast<int>(found - table.columns.begin()));
  }
  return indexes;
}

}  // namespace

std::string to_text(const TableRecord& record) { return nlohmann::json(record).dump(); }
TableRecord record_of(const SourceTable& table) { return nlohmann::json::parse(table.source_state); }

Reach reach_of(const Choices& choices, const Catalog& catalog, int major_version) {
  Reach reach{.follows_log = choices.load != Load::initial, .stored_generated = major_version >= 18};
  if (!choices.publication.empty() && catalog.publication) {
    reach.stored_generated = catalog.publication->generated_columns;
    reach.via_root = catalog.publication->via_root;
  }
  return reach;
}

SourceTable describe(const CatalogTable& table, const Reach& reach) {
  SourceTable described{.name = table.name};
  TableRecord record{.oid = table.oid,
                     .partitioned = table.kind == 'p',
                     .enum_labels = table.enum_labels,
                     .checked_before = table.oldest_running};
  for (const CatalogColumn& column : table.columns) {
    if (!reach.includes(column)) continue;
    choose_type(column.type, described.columns.emplace_back(column.number, column.name, column.name));
    record.fields.push_back({column.declared_type, column.declared_modifier, column.type});
  }
  for (const Relation& leaf : table.leaves)
    record.leaves[leaf.oid] = {.file = leaf.file, .altered_by = leaf.altered_by, .placed_by = leaf.placed_by};
  described.source_state = to_text(record);

  // A delete carries only the identity's columns, so where that is not the primary key, it is the key.
  const bool has_identity_key = !table.identity_key.empty();
  described.key = indexes_of(has_identity_key ? table.identity_key : table.primary_key, described);
  if (described.key.empty() || (table.deferrable_key && !has_identity_key))
    described.identity = Identity::whole_row;
  return described;
}

std::vector<const Relation*> lacking_identity(const CatalogTable& table, const SourceTable& described,
                                              const Reach& reach) {
  std::vector<const Relation*> lacking;
  const auto check = [&](const Relation& relation) {
    const bool logs_key =
        described.identity == Identity::key &&
        std::ranges::is_permutation(indexes_of(relation.identity_key, described), described.key);
    if (!relation.full_identity && !logs_key) lacking.push_back(&relation);
  };
  if (table.kind == 'p' && reach.via_root) check(table);
  std::ranges::for_each(table.leaves, check);
  return lacking;
}

}  // namespace varve::postgres
