#pragma once

#include <cstdint>
#include <string>

namespace stoker {

/// Lets a server take the port of one that has just ended, but never share that of one that runs.
void allow_restart_only(uintptr_t socket);

enum class BindFault { port_in_use, port_reserved, no_such_address };

/// Call straight after a bind has failed.
BindFault find_bind_fault(const std::string& address, int port);

}  // namespace stoker
