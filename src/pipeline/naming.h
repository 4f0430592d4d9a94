#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/destination.h"
#include "core/source.h"
#include "core/state.h"

namespace varve {

// Gives tables and columns their destination names, one to one. Within a pipeline, a name that is taken gets
// `_2`, `_3` and so on. A name that someone else holds is a problem for the user to settle.
class Namer {
 public:
  Namer(NameRules rules, const std::vector<TableName>& existing, const std::vector<PipelineState>& others,
        const PipelineState& state, std::string source_default_schema);

  [[nodiscard]] bool exists(const TableName& name) const { return existing_.contains(folded(name)); }

  // A table of the pipeline that has its names already.
  void keep(const Table& table);
  void name_new(const std::vector<Table*>& tables, std::vector<Finding>& findings);
  // For a mirror that has just been set to history mode.
  void name_history(Table& table, std::vector<Finding>& findings);

 private:
  [[nodiscard]] std::string folded(const std::string& name) const;
  [[nodiscard]] TableName folded(const TableName& name) const {
    return {folded(name.schema), folded(name.name)};
  }
  [[nodiscard]] TableName wanted_name(const TableName& source) const;
  void name_columns(Table& table) const;
  // Returns the second name of the table's history pair.
  TableName pair_up(Table& table);
  void check_free(const Table& table, const TableName& name, std::vector<Finding>& findings) const;

  NameRules rules_;
  Choices choices_;
  std::string source_default_schema_;
  std::set<TableName> existing_;
  std::map<TableName, std::string> other_pipelines_;
  std::set<TableName> own_;
  bool has_tables_ = false;
};

}  // namespace varve
