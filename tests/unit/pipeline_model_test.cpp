#include <gtest/gtest.h>

#include <cstdint>

#include "support/memory_destination.h"
#include "support/scenario.h"

namespace varve::tests {
namespace {

// Returns how many faults struck.
int play_in_memory(const Scenario& scenario, std::uint64_t seeds, Commits commits = Commits::atomically,
                   Faults::Kind kind = Faults::Kind::crash) {
  int thrown = 0;
  for (std::uint64_t seed = 1; seed <= seeds && !testing::Test::HasFailure(); ++seed) {
    Faults faults(Dice(~seed), kind);
    MemoryDestination destination(commits, faults);
    play(scenario, seed, {destination, [&](const Table& table) { return destination.rows(table); }, faults});
    thrown += faults.thrown();
  }
  return thrown;
}

class EachMode : public testing::TestWithParam<Mode> {};

INSTANTIATE_TEST_SUITE_P(Model, EachMode,
                         testing::Values(Mode::mirror, Mode::history, Mode::soft_delete, Mode::log),
                         [](const auto& test) {
                           std::string name(name_of(test.param));
                           std::erase(name, '-');
                           return name;
                         });

TEST_P(EachMode, KeyedTablesMatchWhereverBatchesAreCut) {
  play_in_memory({.shapes = {Shape::keyed, Shape::composite}, .modes = {GetParam()}, .tables = 2}, 60);
}

TEST_P(EachMode, KeylessTablesMatchWhereverBatchesAreCut) {
  play_in_memory({.shapes = {Shape::keyless}, .modes = {GetParam()}, .tables = 1}, 60);
}

TEST_P(EachMode, TablesWithDeferredKeysMatchWhereverBatchesAreCut) {
  play_in_memory({.shapes = {Shape::deferrable}, .modes = {GetParam()}, .tables = 1}, 60);
}

TEST_P(EachMode, ChangesToRowsThatWereNeverLoadedMatch) {
  play_in_memory({.shapes = {Shape::keyed, Shape::composite}, .modes = {GetParam()}, .load = Load::changes},
                 30);
}

TEST(Model, ATableAddedLaterStartsAtItsSnapshot) { play_in_memory({.late_tables = 2}, 60); }

TEST(Model, CrashesAroundAtomicCommitsLoseAndRepeatNothing) {
  EXPECT_GT(play_in_memory({.late_tables = 1, .faults_per_run = 4}, 100), 100);
}

TEST(Model, CrashesBetweenTablesCommitsLoseAndRepeatNothing) {
  EXPECT_GT(
      play_in_memory({.tables = 4, .late_tables = 2, .faults_per_run = 4}, 150, Commits::table_by_table),
      150);
}

// Few seeds, because each retry really pauses.
TEST(Model, LostRepliesAreSettledByReadingTheStateBack) {
  for (const Commits commits : {Commits::atomically, Commits::table_by_table}) {
    EXPECT_GT(
        play_in_memory({.late_tables = 1, .faults_per_run = 1}, 4, commits, Faults::Kind::lost_connection),
        4);
  }
}

}  // namespace
}  // namespace varve::tests
