#pragma once

#include "core/source.h"
#include "pipeline/ledger.h"
#include "pipeline/pipeline.h"

namespace varve {

// Copies every table that is loading out of `snapshot`, and gives each its name as soon as it is whole.
// The pipeline's other tables must stand at the snapshot's position.
void load_tables(const Route& route, Ledger& ledger, Snapshot& snapshot);

}  // namespace varve
