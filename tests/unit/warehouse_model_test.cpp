#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>
#include <arrow/record_batch.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>

#include "core/arrow_result.h"
#include "destinations/warehouse/dialects/duckdb_dialect.h"
#include "destinations/warehouse/drivers/duckdb_driver.h"
#include "destinations/warehouse/warehouse.h"
#include "support/scenario.h"

namespace varve::tests {
namespace {

Rows stored_rows(warehouse::Driver& driver, const Table& table) {
  const auto session = driver.connect();
  Rows rows;
  for (const auto& batch :
       must(session->query("SELECT * FROM " + table.target.display())->ToRecordBatches())) {
    std::ranges::move(to_rows(*batch), std::back_inserter(rows));
  }
  return rows;
}

void play_in_duckdb(const Scenario& scenario, std::uint64_t seeds) {
  for (std::uint64_t seed = 1; seed <= seeds && !testing::Test::HasFailure(); ++seed) {
    const auto folder = std::filesystem::temp_directory_path() / absl::StrCat("varve-model-", getpid());
    std::filesystem::create_directory(folder);
    const absl::Cleanup remove = [&] { std::filesystem::remove_all(folder); };
    const auto driver = warehouse::duckdb_driver({.path = folder / "warehouse.duckdb"});
    const auto dialect = warehouse::duckdb_dialect();
    const auto destination = warehouse::open_warehouse(*driver, *dialect);
    Faults faults(Dice(~seed), Faults::Kind::crash);
    play(scenario, seed,
         {*destination, [&](const Table& table) { return stored_rows(*driver, table); }, faults});
  }
}

TEST(DuckDbModel, MirrorsMatch) { play_in_duckdb({.modes = {Mode::mirror}}, 3); }

TEST(DuckDbModel, HistoryMatches) { play_in_duckdb({.modes = {Mode::history}}, 5); }

TEST(DuckDbModel, SoftDeletesMatch) { play_in_duckdb({.modes = {Mode::soft_delete}}, 4); }

TEST(DuckDbModel, LogsMatch) { play_in_duckdb({.modes = {Mode::log}}, 3); }

TEST(DuckDbModel, ChangesToRowsThatWereNeverLoadedMatch) {
  play_in_duckdb({.shapes = {Shape::keyed, Shape::composite}, .load = Load::changes}, 2);
}

TEST(DuckDbModel, ARunThatFailsInsideATransactionLeavesNoPartOfIt) {
  play_in_duckdb({.late_tables = 1, .faults_per_run = 2}, 2);
}

}  // namespace
}  // namespace varve::tests
