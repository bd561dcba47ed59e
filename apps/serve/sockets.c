// Listening sockets.
#include "serve/transport.h"

#include "base/table.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

// -1, with errno set, on a fault.
static int listen_on(const struct sockaddr *address, socklen_t size) {
    int made = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (made >= 0 && (setsockopt(made, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
                      bind(made, address, size) != 0 || listen(made, SOMAXCONN) != 0)) {
        int error = errno;
        close(made);
        errno = error;
        return -1;
    }
    return made;
}

Status socket_listen(const char *host, int64_t port, int *listener) {
    char service[24];
    snprintf(service, sizeof service, "%jd", (intmax_t)port);
    struct addrinfo *address;
    int error = getaddrinfo(host, service,
                            &(struct addrinfo){.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM},
                            &address);
    REQUIRE(!error, RN_INVALID_ARGUMENT, "--host %s: %s", host, gai_strerror(error));
    *listener = listen_on(address->ai_addr, address->ai_addrlen);
    error = errno;
    freeaddrinfo(address);
    REQUIRE(*listener >= 0, RN_IO_ERROR, "cannot listen on %s port %s: %s", host, service,
            strerror(error));
    return OK;
}

static bool is_left_over(const struct sockaddr_un *address) {
    struct stat info;
    if (lstat(address->sun_path, &info) != 0 || !S_ISSOCK(info.st_mode)) {
        return false;
    }
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    bool is_refused = connect(probe, (const struct sockaddr *)address, sizeof *address) != 0 &&
                      errno == ECONNREFUSED;
    close(probe);
    return is_refused;
}

static void remove_socket(void *path) {
    unlink(path);
}

Status socket_listen_at(Arena *arena, const char *path, int *listener) {
    struct sockaddr_un address = {AF_UNIX};
    REQUIRE(strlen(path) < sizeof address.sun_path, RN_INVALID_ARGUMENT,
            "%s is too long a path for a socket", path);
    memcpy(address.sun_path, path, strlen(path));
    if (is_left_over(&address)) {
        unlink(path);
    }
    *listener = listen_on((const struct sockaddr *)&address, sizeof address);
    REQUIRE(*listener >= 0, RN_IO_ERROR, "cannot listen at %s: %s", path, strerror(errno));
    arena_defer(arena, remove_socket, (void *)path);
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
