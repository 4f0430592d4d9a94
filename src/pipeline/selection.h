#pragma once

#include <optional>
#include <string>

#include "core/settings.h"
#include "core/table.h"

// Which tables a pipeline takes, and how.
namespace varve {

// The stored choices, changed by whatever this run sets.
Choices choices_for(Choices stored, const Settings& settings);

bool matches(const std::string& pattern, const TableName& table);

// Nothing if the table is not chosen.
std::optional<Mode> chosen_mode(const Choices& choices, const TableName& table);

// Whether `entry`, written TABLE.COLUMN, names this column.
bool names_column(const std::string& entry, const TableName& table, const Column& column);
bool kept_as_text(const Choices& choices, const TableName& table, const Column& column);

}  // namespace varve
