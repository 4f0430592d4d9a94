#pragma once

#include <memory>

#include "core/destination.h"
#include "destinations/warehouse/dialect.h"
#include "destinations/warehouse/driver.h"

namespace varve::warehouse {

// A destination that speaks SQL and has transactions. The driver and dialect must outlive it.
std::unique_ptr<Destination> open_warehouse(Driver& driver, const Dialect& dialect);

}  // namespace varve::warehouse
