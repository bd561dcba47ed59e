// TLS sessions on non-blocking sockets.
#include "serve/tls.h"

#include <errno.h>
#include <gnutls/gnutls.h>
#include <stdlib.h>

struct Tls {
    gnutls_certificate_credentials_t credentials;
    bool verifies_clients;
};

struct TlsSession {
    gnutls_session_t inner;
    bool is_established;
};

static gnutls_datum_t datum_of(const char *text) {
    return (gnutls_datum_t){(unsigned char *)text, (unsigned)strlen(text)};
}

static void free_credentials(void *credentials) {
    gnutls_certificate_free_credentials(credentials);
}

Status tls_create(Arena *arena, const char *config_path, const Tls **made) {
    const Serving__SSLConfig *config;
    TRY(config_read(arena, config_path, &serving__sslconfig__descriptor, &config));
    Tls *tls = NEW(arena, Tls);
    TRY(gnutls_certificate_allocate_credentials(&tls->credentials) ? status_out_of_memory() : OK);
    arena_defer(arena, free_credentials, tls->credentials);
    gnutls_datum_t certificate = datum_of(config->server_cert), key = datum_of(config->server_key),
                   authority = datum_of(config->custom_ca);
    int result = gnutls_certificate_set_x509_key_mem(tls->credentials, &certificate, &key,
                                                     GNUTLS_X509_FMT_PEM);
    REQUIRE(result >= 0, RN_INVALID_ARGUMENT,
            "%s: server_key and server_cert must be a matching pair, as PEM text: %s", config_path,
            gnutls_strerror(result));
    tls->verifies_clients = config->client_verify;
    REQUIRE(!tls->verifies_clients || gnutls_certificate_set_x509_trust_mem(
                                          tls->credentials, &authority, GNUTLS_X509_FMT_PEM) > 0,
            RN_INVALID_ARGUMENT, "%s: client_verify needs a certificate in custom_ca, as PEM text",
            config_path);
    *made = tls;
    return OK;
}

TlsSession *tls_accept(const Tls *tls, int socket) {
    static const char versions[] = "-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"; // as HTTP/2 demands
    gnutls_datum_t protocol = datum_of("h2");
    TlsSession *session = calloc(1, sizeof *session);
    if (!session ||
        gnutls_init(&session->inner, GNUTLS_SERVER | GNUTLS_NONBLOCK | GNUTLS_NO_SIGNAL) < 0) {
        free(session);
        return NULL;
    }
    if (gnutls_set_default_priority_append(session->inner, versions, NULL, 0) < 0 ||
        gnutls_credentials_set(session->inner, GNUTLS_CRD_CERTIFICATE, tls->credentials) < 0 ||
        gnutls_alpn_set_protocols(session->inner, &protocol, 1, 0) < 0) {
        tls_end(session);
        return NULL;
    }
    if (tls->verifies_clients) {
        gnutls_certificate_server_set_request(session->inner, GNUTLS_CERT_REQUIRE);
        gnutls_session_set_verify_cert(session->inner, NULL, 0);
    }
    gnutls_transport_set_int(session->inner, socket);
    return session;
}

void tls_end(TlsSession *session) {
    if (session) {
        gnutls_deinit(session->inner);
        free(session);
    }
}

static int establish(TlsSession *session) {
    int result = session->is_established ? 0 : gnutls_handshake(session->inner);
    session->is_established = result == 0;
    return result;
}

static ssize_t as_system_result(ssize_t result) {
    errno = result == GNUTLS_E_AGAIN || result == GNUTLS_E_INTERRUPTED ? EAGAIN : EPROTO;
    return result < 0 ? -1 : result;
}

ssize_t tls_receive(TlsSession *session, void *data, size_t size) {
    int result = establish(session);
    return as_system_result(result ? result : gnutls_record_recv(session->inner, data, size));
}

ssize_t tls_send(TlsSession *session, const void *data, size_t size) {
    int result = establish(session);
    return as_system_result(result ? result : gnutls_record_send(session->inner, data, size));
}

bool tls_wants_to_write(TlsSession *session) {
    return gnutls_record_get_direction(session->inner) == 1;
}
