#include <sys/socket.h>

#include <cerrno>

#include "stoker/base/sockets.h"

namespace stoker {

void allow_restart_only(uintptr_t socket) {
    const int yes = 1;
    setsockopt(static_cast<int>(socket), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
}

BindFault find_bind_fault(const std::string& /*address*/, int /*port*/) {
    return errno == EADDRINUSE ? BindFault::port_in_use
           : errno == EACCES   ? BindFault::port_reserved
                               : BindFault::no_such_address;
}

}  // namespace stoker
