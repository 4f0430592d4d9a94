#include "pipeline/proposal.h"

#include <algorithm>
#include <format>
#include <random>
#include <set>

#include "core/remedies.h"
#include "core/shell_word.h"
#include "pipeline/naming.h"
#include "pipeline/selection.h"

namespace varve {
namespace {

std::string random_id() {
  std::random_device random;
  return std::format("{:08x}{:08x}", random(), random());
}

bool is_live(const Table& table) {
  return table.state == TableState::streaming || table.state == TableState::loaded;
}

// Choices that shaped the tables which are there cannot change under them.
void refuse_reshaping(const PipelineState& stored, const Choices& wanted) {
  const auto refuse = [&](std::string_view setting, const std::string& remedy) {
    throw Error(ErrorKind::usage,
                std::format("pipeline {} already has tables, so its {} cannot change", stored.name, setting),
                remedy);
  };
  const std::string second = "To make a second copy, give it a --name and a --schema of its own.";
  const Choices& choices = stored.choices;
  if (wanted.schema != choices.schema) refuse("schema", second);
  if (wanted.rename != choices.rename) refuse("rename pattern", second);
  if (std::ranges::contains(stored.tables, Mode::history, &Table::mode)) {
    if (wanted.preset != choices.preset) refuse("history preset", second);
    if (wanted.suffix != choices.suffix) refuse("history suffix", second);
  }
  if (wanted.publication != choices.publication) refuse("publication", second);
  if ((wanted.load == Load::initial) != (choices.load == Load::initial)) refuse("load type", second);
}

// A name that matches nothing is most likely mistyped, and a mistyped exclusion would copy what it was meant
// to keep out.
void refuse_unknown_names(const Settings& settings, const std::vector<TableRule>& stored_rules,
                          const std::vector<Table>& stored, const std::vector<SourceTable>& offered) {
  auto rules = settings.tables.value_or(std::vector<TableRule>());
  for (const std::string& pattern : settings.exclude) rules.push_back({.pattern = pattern, .include = false});
  for (const TableRule& rule : rules) {
    if (std::ranges::contains(stored_rules, rule.pattern, &TableRule::pattern) && rule.as_text.empty())
      continue;
    const auto matching = [&](const SourceTable& table) { return matches(rule.pattern, table.name); };
    const bool may_match_later = !rule.include && rule.pattern.find_first_of("*?") != std::string::npos;
    if (!may_match_later && std::ranges::none_of(offered, matching) &&
        std::ranges::none_of(stored, matching, &Table::source)) {
      throw Error(ErrorKind::usage,
                  std::format("no table of the source matches {}", shell_word(rule.pattern)),
                  "Names are case-sensitive; write TABLE or SCHEMA.TABLE, with * and ? as wildcards. Views "
                  "are not copied.");
    }
    for (const std::string& name : rule.as_text) {
      if (std::ranges::none_of(offered, [&](const SourceTable& table) {
            return matching(table) && std::ranges::contains(table.columns, name, &Column::source_name);
          })) {
        throw Error(ErrorKind::usage,
                    std::format("as_text: {} has no column {}", shell_word(rule.pattern), name));
      }
    }
  }
  for (const std::string& entry : settings.as_text) {
    if (std::ranges::none_of(offered, [&](const SourceTable& table) {
          return std::ranges::any_of(
              table.columns, [&](const Column& column) { return names_column(entry, table.name, column); });
        })) {
      throw Error(ErrorKind::usage, std::format("as_text: the source has no column {}", entry),
                  "Write it as TABLE.COLUMN.");
    }
  }
}

class Proposer {
 public:
  Proposer(Proposal& proposal, Namer namer)
      : proposal_(proposal), state_(proposal.state), namer_(std::move(namer)) {}

  void review_stored_tables(const std::vector<SourceTable>& offered) {
    for (Table& table : std::exchange(state_.tables, {})) {
      const bool copy_gone = !namer_.exists(table.target);
      if (copy_gone && table.state == TableState::streaming)
        proposal_.reloading.push_back(table.source.name.display());
      if (table.state == TableState::loading || copy_gone) {
        proposal_.forgotten.push_back(std::move(table));
      } else {
        namer_.keep(table);
        state_.tables.push_back(std::move(table));
      }
    }
    for (Table& table : state_.tables) review(table, offered);
  }

  void add_new_tables(std::vector<SourceTable> offered) {
    std::set<TableName> known;
    int last_id = 0;
    for (const Table& table : state_.tables) {
      known.insert(table.source.name);
      last_id = std::max(last_id, table.id);
    }
    for (SourceTable& source : offered) {
      const auto mode = chosen_mode(state_.choices, source.name);
      if (!mode || known.contains(source.name)) continue;
      for (Column& column : source.columns) {
        if (kept_as_text(state_.choices, source.name, column)) column.type = {};
      }
      state_.tables.push_back({.id = ++last_id,
                               .source = std::move(source),
                               .mode = *mode,
                               .preset = state_.choices.preset,
                               .changes_only = state_.choices.load == Load::changes});
    }
    std::vector<Table*> added;
    for (Table& table : state_.tables) {
      if (table.state == TableState::loading) added.push_back(&table);
    }
    namer_.name_new(added, proposal_.findings);
  }

 private:
  void review(Table& table, const std::vector<SourceTable>& offered) {
    const auto mode = chosen_mode(state_.choices, table.source.name);
    if (!mode) {
      if (table.state != TableState::streaming) return;
      stop_following(state_, table);
      proposal_.leaving.push_back(table.id);
    } else if (table.state == TableState::removed) {
      if (!std::ranges::contains(offered, table.source.name, &SourceTable::name)) return;
      proposal_.findings.push_back(
          {.message = std::format(
               "table {} stopped following the source at {}, and the changes since then are not to be had",
               table.source.name.display(), format_instant(table.known_until.value())),
           .remedy = reload_remedy(table)});
    } else {
      if (*mode != table.mode) change_mode(table, *mode);
      for (std::size_t index = 0; index < table.columns().size(); ++index) {
        const Column& column = table.columns()[index];
        if (column.type != Type() && kept_as_text(state_.choices, table.source.name, column))
          proposal_.to_text.push_back({table.id, index});
      }
    }
  }

  void change_mode(Table& table, Mode mode) {
    if (table.mode != Mode::mirror || mode != Mode::history) {
      throw Error(
          ErrorKind::usage,
          std::format("table {} is in {} mode and cannot change to {}: only a mirror can turn to history",
                      table.source.name.display(), name_of(table.mode), name_of(mode)),
          "Leave the mode out to keep the stored one, or make a second copy with a --name and a --schema of "
          "its own.");
    }
    proposal_.mirrors.push_back(table);
    table.mode = mode;
    table.preset = state_.choices.preset;
    if (table.state == TableState::streaming) table.known_from = state_.clock;
    namer_.name_history(table, proposal_.findings);
  }

  Proposal& proposal_;
  PipelineState& state_;
  Namer namer_;
};

void examine_source(Source& source, Proposal& proposal) {
  std::ranges::move(source.preflight(proposal.state), std::back_inserter(proposal.findings));
  try {
    proposal.differs |= source.verify(proposal.state);
  } catch (const SchemaChange& change) {
    proposal.schema_change = change;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::needs_user) throw;
    proposal.findings.insert(proposal.findings.begin(), {.message = error.what(), .remedy = error.remedy()});
  }
}

}  // namespace

std::optional<PipelineState> take_pipeline(std::vector<PipelineState>& pipelines, const std::string& name) {
  const auto found = std::ranges::find(pipelines, name, &PipelineState::name);
  if (found == pipelines.end()) return std::nullopt;
  PipelineState state = std::move(*found);
  pipelines.erase(found);
  return state;
}

void stop_following(const PipelineState& state, Table& table) {
  table.state = TableState::removed;
  if (!table.known_until) table.known_until = std::max(state.clock, state.synced_to.value_or(state.clock));
}

Proposal propose(const Route& route, std::vector<PipelineState> pipelines,
                 const std::vector<TableName>& existing, const std::set<TableName>* only) {
  const auto name = pipeline_name(route.settings, route.source);
  Proposal proposal{
      .state = take_pipeline(pipelines, name).value_or(PipelineState{.name = name, .id = random_id()})};
  PipelineState& state = proposal.state;

  const Choices choices = choices_for(state.choices, route.settings);
  if (std::ranges::any_of(state.tables, is_live)) refuse_reshaping(state, choices);
  proposal.differs = choices_to_json(choices) != choices_to_json(state.choices);
  const auto stored_rules = std::exchange(state.choices, choices).tables;
  state.source_address = route.source.address();

  auto offered = route.source.list_tables(choices);
  if (only == nullptr) {
    refuse_unknown_names(route.settings, stored_rules, state.tables, offered);
  } else {
    std::erase_if(offered, [&](const SourceTable& table) { return !only->contains(table.name); });
  }
  Proposer proposer(proposal, Namer(route.destination.name_rules(), existing, pipelines, state,
                                    route.source.default_schema()));
  proposer.review_stored_tables(offered);
  proposer.add_new_tables(std::move(offered));
  proposal.differs |= any_table(state, TableState::loading) || !proposal.forgotten.empty() ||
                      !proposal.leaving.empty() || !proposal.mirrors.empty() || !proposal.to_text.empty();

  if (std::ranges::all_of(state.tables,
                          [](const Table& table) { return table.state == TableState::removed; }) &&
      proposal.findings.empty() && proposal.leaving.empty()) {
    proposal.findings.push_back(
        {.message = std::format("there is no table to copy in {}", state.source_address),
         .remedy = "Check the database's name, and the --table and --exclude patterns."});
  }
  examine_source(route.source, proposal);
  return proposal;
}

void adopt(const Proposal& proposal, Ledger& ledger) {
  PipelineState& state = ledger.state;
  for (const Table& table : proposal.forgotten) {
    if (table.state == TableState::loading) ledger.write().discard_load(table);
    ledger.changed(table.id);
  }
  for (const Table& mirror : proposal.mirrors) {
    const Table& table = table_with_id(state, mirror.id);
    ledger.write().start_history(mirror, table);
    ledger.record("mode", table, "turned from mirror to history");
  }
  for (const auto& [id, column] : proposal.to_text)
    ledger.widen(table_with_id(state, id), column, {}, "as_text names it");
  for (const int id : proposal.leaving)
    ledger.record("removed", table_with_id(state, id), "left the selection");
  for (const Table& table : state.tables) {
    if (table.state == TableState::loading) ledger.write().begin_load(table);
  }
  ledger.changed_all();
  ledger.commit();
}

}  // namespace varve
