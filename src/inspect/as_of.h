#pragma once

#include <string>

#include "core/time.h"
#include "inspect/view.h"

namespace varve::inspect {

// The statement, with each table that it names read as the source had it at `instant`. Throws if it reads
// anything that could give the present instead. Afterwards, names that have no catalog no longer resolve in
// `view`.
Question as_of(View& view, const std::string& statement, Instant instant);

}  // namespace varve::inspect
