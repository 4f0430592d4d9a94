#pragma once

#include <optional>

#include "core/table.h"
#include "pipeline/ledger.h"
#include "pipeline/pipeline.h"

namespace varve {

// Applies the source's changes to the streaming tables: up to exactly `until`, or with none until stopped.
void stream_changes(const Route& route, Ledger& ledger, const std::optional<Head>& until);

}  // namespace varve
