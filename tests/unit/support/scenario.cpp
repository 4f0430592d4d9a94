#include "support/scenario.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <ranges>
#include <string>

#include "pipeline/pipeline.h"
#include "support/model.h"
#include "support/scripted_source.h"

namespace varve::tests {
namespace {

class Silence final : public Observer {
 public:
  void note(const std::string& /*message*/, const std::string& /*remedy*/) override {}
  void loading(const LoadProgress& /*progress*/) override {}
  void streaming(const StreamProgress& /*progress*/) override {}
  void retrying(const Error& /*error*/, Duration /*pause*/) override {}
};

void sync_until_done(const Route& route) {
  while (true) {
    try {
      sync_pipeline(route, {});
      return;
    } catch (const Crash&) {
      continue;
    }
  }
}

// Sorted lines. A load reads its rows in any order, so the `_seq` of loaded rows is compared apart from them.
std::vector<std::string> comparable(const Table& table, Rows rows) {
  std::vector<std::string> lines;
  for (Row& row : rows) {
    if (table.mode == Mode::log && row.back() == Cell{}) {
      Cell& seq = row[row.size() - 2];
      lines.push_back("loaded as " + describe({seq}));
      seq = Null{};
    }
    lines.push_back(describe(row));
  }
  std::ranges::sort(lines);
  return lines;
}

std::string only_in(const std::vector<std::string>& these, const std::vector<std::string>& others) {
  std::vector<std::string> lines;
  std::ranges::set_difference(these, others, std::back_inserter(lines));
  return absl::StrJoin(lines, "\n");
}

void expect_model(const Script& script, const Expectation& expectation, const PipelineState& state,
                  const Target& target) {
  const auto model = expected_rows(script, expectation, std::stoul(state.position));
  for (const Table& table : state.tables) {
    const std::size_t index =
        std::ranges::find(script.tables, table.source.name, &SourceTable::name) - script.tables.begin();
    const auto expected = comparable(table, model[index]);
    const auto stored = comparable(table, target.rows(table));
    ASSERT_TRUE(stored == expected) << table.source.name.name << " in " << name_of(table.mode) << " from "
                                    << micros(table.known_from.value_or(Instant{})) << " up to position "
                                    << state.position << "\nlacks:\n"
                                    << only_in(expected, stored) << "\nhas too many:\n"
                                    << only_in(stored, expected) << "\nafter:\n"
                                    << describe(script, index);
  }
}

}  // namespace

void play(const Scenario& scenario, std::uint64_t seed, const Target& target) {
  Dice dice(seed);
  ScriptOptions options{.transactions = scenario.transactions,
                        .unchanged_cells = scenario.load != Load::changes};
  Expectation expectation{.preset = dice.pick<Preset>({Preset::varve, Preset::fivetran, Preset::dbt})};
  for (int i = 0; i < scenario.tables; ++i) {
    options.shapes.push_back(dice.pick(scenario.shapes));
    expectation.modes.push_back(dice.pick(scenario.modes));
  }
  const Script script = random_script(dice.fork(), options);
  ScriptedSource source(script, dice.fork(), target.faults);
  Silence observer;

  for (int run = 0; run < scenario.runs && !testing::Test::HasFailure(); ++run) {
    Settings settings{
        .load = scenario.load, .tables = std::vector<TableRule>{}, .preset = expectation.preset};
    settings.readers = 1 + dice.below(2);
    settings.batch_size = dice.pick<std::size_t>({1, 500, 3'000, 1 << 20});
    const int chosen = std::min(scenario.tables, scenario.tables - scenario.late_tables + run);
    for (int i = 0; i < chosen; ++i) {
      settings.tables->push_back({.pattern = script.tables[i].name.name, .mode = expectation.modes[i]});
    }
    SCOPED_TRACE(absl::StrCat("seed ", seed, ", run ", run, ", batch size ", settings.batch_size));

    const std::size_t goal = source.committed();
    target.faults.allow(scenario.faults_per_run);
    ASSERT_NO_THROW(sync_until_done({source, target.destination, settings, observer, {}}));

    const PipelineState state = target.destination.pipelines().at(0);
    ASSERT_GE(std::stoul(state.position), goal);
    ASSERT_EQ(std::ssize(state.tables), chosen);
    expectation.starts = source.starts();
    expect_model(script, expectation, state, target);
    source.advance(scenario.transactions / (scenario.runs - 1));
  }
}

}  // namespace varve::tests
