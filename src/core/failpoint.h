#pragma once

#include <string_view>

namespace varve {

// Marks a durable step, so that tests can interrupt the program there. With VARVE_FAILPOINT=NAME:N:ACTION,
// the Nth time that step NAME is reached, ACTION happens: `kill` (SIGKILL), `freeze` (SIGSTOP) or `error` (a
// lost reply).
void failpoint(std::string_view name);

}  // namespace varve
