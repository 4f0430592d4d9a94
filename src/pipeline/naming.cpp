#include "pipeline/naming.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <format>
#include <utility>

#include "core/shell_word.h"

namespace varve {
namespace {

// `claim` takes a name, or says that it cannot.
template <class Claim>
std::string first_free(const std::string& wanted, Claim claim) {
  std::string name = wanted;
  for (int number = 2; !claim(name); ++number) name = std::format("{}_{}", wanted, number);
  return name;
}

}  // namespace

Namer::Namer(NameRules rules, const std::vector<TableName>& existing,
             const std::vector<PipelineState>& others, const PipelineState& state,
             std::string source_default_schema)
    : rules_(std::move(rules)),
      choices_(state.choices),
      source_default_schema_(std::move(source_default_schema)) {
  for (const TableName& name : existing) existing_.insert(folded(name));
  for (const PipelineState& other : others) {
    for (const Table& table : other.tables) {
      if (table.state == TableState::removed && !exists(table.target)) continue;
      other_pipelines_[folded(table.target)] = other.name;
      if (!table.current_view.empty())
        other_pipelines_[folded(TableName{table.target.schema, table.current_view})] = other.name;
    }
  }
}

std::string Namer::folded(const std::string& name) const {
  return rules_.ignores_case ? absl::AsciiStrToLower(name) : name;
}

void Namer::keep(const Table& table) {
  has_tables_ |= table.state != TableState::removed;
  own_.insert(folded(table.target));
  if (!table.current_view.empty()) own_.insert(folded(TableName{table.target.schema, table.current_view}));
}

TableName Namer::wanted_name(const TableName& source) const {
  const auto allowed = [&](const std::string& schema) {
    return first_free(schema, [&](const std::string& name) {
      return !std::ranges::contains(rules_.reserved_schemas, folded(name));
    });
  };
  TableName name{allowed(source.schema), absl::StrReplaceAll(choices_.rename, {{"*", source.name}})};
  if (source.schema == source_default_schema_) {
    name.schema = allowed(choices_.schema.empty() ? rules_.default_schema : choices_.schema);
  } else if (!choices_.schema.empty() && other_pipelines_.contains(folded(name))) {
    name.schema = allowed(choices_.schema + "_" +
                          source.schema);  // So that --schema parts two pipelines in every schema.
  }
  return name;
}

void Namer::name_columns(Table& table) const {
  std::set<std::string> taken(rules_.reserved_columns.begin(), rules_.reserved_columns.end());
  for (const Column& added : added_columns(table)) taken.insert(added.name);
  const auto claim = [&](const std::string& name) { return taken.insert(folded(name)).second; };

  // Every name that can stay does, before any other takes a number.
  for (Column& column : table.source.columns)
    column.name = claim(column.source_name) ? column.source_name : "";
  for (Column& column : table.source.columns) {
    if (column.name.empty()) column.name = first_free(column.source_name, claim);
  }
}

TableName Namer::pair_up(Table& table) {
  const TableName second{table.target.schema,
                         first_free(std::format("{}_{}", table.target.name, name_of(choices_.suffix)),
                                    [&](const std::string& name) {
                                      return own_.insert(folded(TableName{table.target.schema, name})).second;
                                    })};
  table.current_view = second.name;
  if (choices_.suffix == HistorySuffix::history) std::swap(table.current_view, table.target.name);
  return second;
}

void Namer::check_free(const Table& table, const TableName& name, std::vector<Finding>& findings) const {
  const auto source = table.source.name.display();
  // A pipeline that has tables cannot move.
  const auto other_ways =
      std::format("{}leave the table out with --exclude {}.",
                  has_tables_ ? "" : "give this pipeline a schema of its own with --schema NAME, or ",
                  shell_word(source));
  if (const auto other = other_pipelines_.find(folded(name)); other != other_pipelines_.end()) {
    findings.push_back({.message = std::format("table {} would land in {}, which belongs to pipeline {}",
                                               source, name.display(), other->second),
                        .remedy = "Two pipelines cannot write one table: " + other_ways});
  } else if (exists(name)) {
    findings.push_back(
        {.message = std::format("table {} would land in {}, which already exists; Varve never overwrites "
                                "a table that it did not create",
                                source, name.display()),
         .remedy = "Rename or drop that table or view; or " + other_ways});
  }
}

void Namer::name_new(const std::vector<Table*>& tables, std::vector<Finding>& findings) {
  std::vector<Table*> clashing;
  for (Table* table : tables) {
    table->target = wanted_name(table->source.name);
    if (!own_.insert(folded(table->target)).second) clashing.push_back(table);
  }
  for (Table* table : clashing) {
    table->target.name = first_free(table->target.name, [&](const std::string& name) {
      return own_.insert(folded(TableName{table->target.schema, name})).second;
    });
  }
  for (Table* table : tables) {
    name_columns(*table);
    const auto problems = findings.size();
    check_free(*table, table->target, findings);
    if (table->mode != Mode::history) continue;
    const TableName second = pair_up(*table);
    if (findings.size() == problems) check_free(*table, second, findings);
  }
}

void Namer::name_history(Table& table, std::vector<Finding>& findings) {
  check_free(table, pair_up(table), findings);
  for (const Column& added : added_columns(table)) {
    if (std::ranges::none_of(table.columns(),
                             [&](const Column& column) { return folded(column.name) == added.name; }))
      continue;
    findings.push_back({.message = std::format("table {} has a column {}, which history needs for itself",
                                               table.source.name.display(), added.name),
                        .remedy = "Choose other names for the history columns with --preset."});
  }
}

}  // namespace varve
