#include <winsock2.h>
#include <ws2tcpip.h>

#include "stoker/base/sockets.h"

namespace stoker {

// That is how Windows binds by default. Its SO_REUSEADDR would take a port from a server that runs.
void allow_restart_only(uintptr_t /*socket*/) {}

// Winsock's error does not outlast the closing of the socket, so the bind is tried again.
BindFault find_bind_fault(const std::string& address, int port) {
    addrinfo wanted{};
    wanted.ai_socktype = SOCK_STREAM;
    addrinfo* place = nullptr;
    if (getaddrinfo(address.c_str(), std::to_string(port).c_str(), &wanted, &place) != 0)
        return BindFault::no_such_address;
    const SOCKET probe = socket(place->ai_family, place->ai_socktype, place->ai_protocol);
    const int code =
        bind(probe, place->ai_addr, static_cast<int>(place->ai_addrlen)) == 0 ? 0 : WSAGetLastError();
    closesocket(probe);
    freeaddrinfo(place);
    return code == 0 || code == WSAEADDRINUSE ? BindFault::port_in_use
           : code == WSAEACCES                ? BindFault::port_reserved
                                              : BindFault::no_such_address;
}

}  // namespace stoker
