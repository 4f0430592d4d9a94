#include "inspect/view.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <format>
#include <functional>
#include <utility>

#include "core/error.h"
#include "destinations/warehouse/sql_text.h"
#include "destinations/warehouse/state_store.h"

namespace varve::inspect {
namespace {

using Names = std::vector<std::string>;

Names target_names(const Table& table) {
  Names names{table.target.display(), table.target.name};
  if (!table.current_view.empty()) {
    names.insert(names.end(),
                 {TableName{table.target.schema, table.current_view}.display(), table.current_view});
  }
  return names;
}

std::string list_of(const std::vector<PipelineTable>& tables) {
  return warehouse::joined(tables, ", ",
                           [](const PipelineTable& each) { return each.table.target.display(); });
}

void require_loaded(const Table& table) {
  if (table.state != TableState::loading) return;
  throw Error(ErrorKind::needs_user,
              std::format("the first load of {} has not finished", table.target.display()),
              "`varve status` shows how far it is.");
}

}  // namespace

View::View(std::unique_ptr<warehouse::Reader> reader, const warehouse::Dialect& dialect)
    : reader_(std::move(reader)), dialect_(dialect) {
  reader_->execute("BEGIN TRANSACTION READ ONLY");
}

std::vector<PipelineState>& View::pipelines() {
  if (!pipelines_) pipelines_ = warehouse::read_pipelines(*reader_, dialect_);
  return *pipelines_;
}

PipelineTable View::find_table(const std::string& name) {
  std::vector<PipelineTable> all;
  for (const auto& pipeline : pipelines()) {
    for (const auto& table : pipeline.tables) all.push_back({pipeline, table});
  }
  const auto names_of_table = [](const Table& table) {
    auto names = target_names(table);
    names.insert(names.end(), {table.source.name.display(), table.source.name.name});
    return names;
  };
  // From the strictest reading of the name, so that each table has a spelling that is its alone.
  const std::vector<std::function<bool(const Table&)>> readings{
      [&](const Table& table) { return table.target.display() == name; },
      [&](const Table& table) { return std::ranges::contains(names_of_table(table), name); },
      [&](const Table& table) {
        return std::ranges::any_of(names_of_table(table), [&](const std::string& each) {
          return absl::EqualsIgnoreCase(each, name);
        });
      }};
  for (const auto& matches : readings) {
    std::vector<PipelineTable> found;
    for (const auto& candidate : all) {
      if (matches(candidate.table)) found.push_back(candidate);
    }
    if (found.size() > 1) {
      throw Error(ErrorKind::needs_user, std::format("\"{}\" could be any of several tables", name),
                  std::format("Use one of: {}.", list_of(found)));
    }
    if (found.empty()) continue;
    require_loaded(found[0].table);
    return found[0];
  }
  throw Error(
      ErrorKind::needs_user, std::format("no pipeline has a table \"{}\"", name),
      all.empty() ? "Nothing has been synced here yet." : std::format("The tables are: {}.", list_of(all)));
}

void require_history_at(const PipelineTable& found, Instant instant, Question& question) {
  const auto& [pipeline, table] = found;
  const auto name = table.target.display();
  if (table.mode != Mode::history) {
    throw Error(ErrorKind::needs_user,
                std::format("{} keeps no history: its mode is {}", name, name_of(table.mode)),
                "Only a table that is synced with --mode history can be read as of an instant.");
  }
  require_loaded(table);
  if (table.known_from && instant < *table.known_from) {
    throw Error(ErrorKind::needs_user,
                std::format("the history of {} does not reach back to {}", name, format_instant(instant)),
                std::format("The earliest instant is {}.", format_instant(*table.known_from)));
  }
  const bool is_past_end = table.known_until && instant > *table.known_until;
  if (is_past_end && table.state != TableState::loaded) {
    throw Error(ErrorKind::needs_user,
                std::format("{} had stopped following its source by {}", name, format_instant(instant)),
                std::format("The latest instant is {}.", format_instant(*table.known_until)));
  }

  const auto warn = [&](std::string caveat) {
    if (!std::ranges::contains(question.caveats, caveat)) question.caveats.push_back(std::move(caveat));
  };
  if (is_past_end) {
    warn(std::format("{} was copied once, at {}; later changes are missing", name,
                     format_instant(*table.known_until)));
  } else if (table.state == TableState::streaming && pipeline.synced_to && instant > *pipeline.synced_to) {
    warn(std::format("pipeline \"{}\" is synced only to {}; later changes are missing", pipeline.name,
                     format_instant(*pipeline.synced_to)));
  }
  if (table.changes_only)
    warn(std::format("{} was loaded with changes only; rows that have not changed since it began are absent",
                     name));
}

}  // namespace varve::inspect
