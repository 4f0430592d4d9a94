#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "core/destination.h"
#include "core/settings.h"
#include "support/dice.h"
#include "support/rows.h"
#include "support/script.h"

namespace varve::tests {

// A random script, synced in several runs. The seed also picks each table's shape and mode from those given.
struct Scenario {
  std::vector<Shape> shapes{Shape::keyed, Shape::composite, Shape::keyless, Shape::deferrable};
  std::vector<Mode> modes{Mode::mirror, Mode::history, Mode::soft_delete, Mode::log};
  int tables = 3;
  int late_tables = 0;  // Of `tables`; each joins in a later run.
  int transactions = 40;
  int runs = 4;
  int faults_per_run = 0;
  Load load = Load::both;
};

struct Target {
  Destination& destination;
  std::function<Rows(const Table&)> rows;
  Faults& faults;
};

// Fails the test unless the destination equals the model after every run.
void play(const Scenario& scenario, std::uint64_t seed, const Target& target);

}  // namespace varve::tests
