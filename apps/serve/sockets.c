// Listening sockets.
#include "serve/transport.h"

#include "base/table.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

Status socket_listen(const char *host, int64_t port, int *listener) {
    char service[24];
    snprintf(service, sizeof service, "%jd", (intmax_t)port);
    struct addrinfo *address;
    int error = getaddrinfo(host, service,
                            &(struct addrinfo){.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM},
                            &address);
    REQUIRE(!error, RN_INVALID_ARGUMENT, "--host %s: %s", host, gai_strerror(error));
    int made = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    bool listens =
        made >= 0 && setsockopt(made, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(made, address->ai_addr, address->ai_addrlen) == 0 && listen(made, SOMAXCONN) == 0;
    error = errno;
    freeaddrinfo(address);
    if (!listens && made >= 0) {
        close(made);
    }
    REQUIRE(listens, RN_IO_ERROR, "cannot listen on %s port %s: %s", host, service,
            strerror(error));
    *listener = made;
    return OK;
}

uint64_t socket_caller(const struct sockaddr *address) {
    if (address->sa_family == AF_INET6) {
        return hash_bytes(&((const struct sockaddr_in6 *)(const void *)address)->sin6_addr,
                          sizeof(struct in6_addr), 0);
    }
    return hash_bytes(&((const struct sockaddr_in *)(const void *)address)->sin_addr,
                      sizeof(struct in_addr), 0);
}
