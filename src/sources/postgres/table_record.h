#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/settings.h"
#include "core/table.h"
#include "sources/postgres/catalog.h"
#include "sources/postgres/lsn.h"

namespace varve::postgres {

// What the source keeps in a table's state: enough to decode its rows, and to notice that it has changed.
struct TableRecord {
  struct Field {
    ObjectId declared_type = 0;
    std::int32_t declared_modifier = -1;
    SourceType type;
  };
  struct Leaf {
    ObjectId file = 0;
    std::string altered_by;
    std::string placed_by;
    // For a partition that came after the first load: where the log stood when it was seen, and which
    // transaction attached it.
    Lsn seen_at = 0;
    std::uint32_t attached_by = 0;
  };

  ObjectId oid = 0;
  bool partitioned = false;
  std::vector<Field> fields;  // Beside the table's columns.
  std::map<ObjectId, Leaf> leaves;
  std::map<std::string, std::string> enum_labels;
  std::string publication_entry;
  std::uint32_t checked_before = 0;  // This record allows for every transaction before that one.
};

std::string to_text(const TableRecord& record);
TableRecord record_of(const SourceTable& table);

// Which of a table's columns can be had, and whether from the log.
struct Reach {
  bool follows_log = true;
  bool stored_generated = false;
  bool via_root = false;

  [[nodiscard]] bool includes(const CatalogColumn& column) const {
    return !follows_log || column.generated == 0 || (column.generated == 's' && stored_generated);
  }
};
Reach reach_of(const Choices& choices, const Catalog& catalog, int major_version);

SourceTable describe(const CatalogTable& table, const Reach& reach);

// The relations whose updates and deletes would not say enough to find the row in `described`.
std::vector<const Relation*> lacking_identity(const CatalogTable& table, const SourceTable& described,
                                              const Reach& reach);

}  // namespace varve::postgres
